"""The notebooks as a chain: finding them, executing them, and copying them into a workspace."""
