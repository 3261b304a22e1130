"""Taking new models safely, and going back."""
