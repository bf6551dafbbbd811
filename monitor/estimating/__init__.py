"""What a window that ends now will read once its labels are in."""
