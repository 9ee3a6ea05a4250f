"""What is kept on disk: gallery, data sets, images and templates."""
