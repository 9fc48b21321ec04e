"""The networks and distributions that the variants are put together from.

Inside the model a picture is [batch, 3, height, width], and a slot's maps are
[batch, slots, channels, height, width]: element-wise work is far quicker with pixels last.
"""
