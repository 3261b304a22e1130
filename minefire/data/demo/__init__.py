"""Generated mine roadways, as labelled images and as clips."""
