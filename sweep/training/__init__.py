"""What a worker does: filter the images and train classifiers on them."""
