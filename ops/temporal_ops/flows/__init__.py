"""Whole operations: observe, plan, perform, verify."""
