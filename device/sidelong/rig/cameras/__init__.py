"""Camera drivers, one file each, and the thread that reads from them."""
