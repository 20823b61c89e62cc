"""From features to verified homographies: the index, alignment to the picture, and suppression."""
