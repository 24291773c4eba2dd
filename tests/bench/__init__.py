"""Times workloads on fresh mounts of this daemon and of its peers."""
