"""Describes any sample by a few numbers, with tables that hold no sample's content."""
