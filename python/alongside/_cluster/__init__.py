"""A cluster, its devices, and the state that everything made from it shares."""
