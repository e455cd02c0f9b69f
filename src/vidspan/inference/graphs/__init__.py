"""The networks as ONNX graphs, for the compiled back end and for `export`.

They are written out rather than traced. That takes milliseconds, keeps the time axis free, and lets
a graph fold norms and leave out work that never reaches the output.
"""
