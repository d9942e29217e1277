"""What a user may ask for: the model of cluster.yaml and its loader."""
