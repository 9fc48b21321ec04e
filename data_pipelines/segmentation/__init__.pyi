from .main_object import Found as Found, find_object as find_object
from .sam import Embedding as Embedding, Masks as Masks, embed as embed, segment as segment
from .weights import Unavailable as Unavailable
