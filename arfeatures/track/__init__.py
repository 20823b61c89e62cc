"""Following targets through video: cameras, poses, smoothing and the tracker."""
