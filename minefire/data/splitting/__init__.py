"""Groups images into scenes, and gives each scene one split."""
