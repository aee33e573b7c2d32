from typing import Literal

CostName = Literal["blend", "pdc", "vdc", "wpdc", "owpdc"]
