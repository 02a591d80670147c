"""Drawn vessels, anatomy and cameras, whose truth is known."""
