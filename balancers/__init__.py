"""Balancing methods: training rows in, training rows out."""
