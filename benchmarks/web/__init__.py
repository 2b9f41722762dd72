"""Packages for the web, timed in Node and in Chromium."""
