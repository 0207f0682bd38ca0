"""What a guest uses. In a sandbox, and in the command's builder, this is all of `alongside`."""

from alongside._colocated import colocated
from alongside._inside import device
from alongside._inside.placement import Mesh, Sharding, place
from alongside._inside.tensor import Tensor

__all__ = ["Mesh", "Sharding", "Tensor", "colocated", "device", "place"]
