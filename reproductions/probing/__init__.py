"""Detector designs under probing attacks, after Sethi and Kantardzic."""
