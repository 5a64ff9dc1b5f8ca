"""The GPU's counterparts of the functions marked `accelerated`. Only `device.py` imports them."""
