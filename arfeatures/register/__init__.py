"""Where a target lies in a frame: hypotheses from features, refined by comparing patches of its picture."""
