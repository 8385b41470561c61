"""The pictures in reports, as SVG."""
