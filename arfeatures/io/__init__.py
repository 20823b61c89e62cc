"""Reading and writing: pictures, video, calibrations, models and MindAR's files."""
