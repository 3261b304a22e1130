"""Reading, grouping, splitting and harvesting labelled images."""
