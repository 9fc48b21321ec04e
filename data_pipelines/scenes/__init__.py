"""MulMON's data: square views of scenes, from any source."""
