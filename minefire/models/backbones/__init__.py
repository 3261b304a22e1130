"""Feature extractors: an image in, feature maps at several strides out."""
