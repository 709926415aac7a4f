"""The figures, drawn with Matplotlib and saved as SVG."""
