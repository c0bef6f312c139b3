"""Checks against oidc-provider, a server that this project did not write."""
