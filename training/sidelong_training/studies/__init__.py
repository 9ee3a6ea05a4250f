"""The two papers' experiments, each as one resumable run. No shipped model comes from here."""
