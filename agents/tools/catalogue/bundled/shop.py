"""An outdoor shop with a basket and past orders."""

from typing import Any

from bakeoff.agents.tools.catalogue.bundled.records import entry, named, own

# Name, price, stock, weight in kilograms.
_PRODUCTS = {
    "P310": ("storm lantern", 23.5, 17, 1.2),
    "P422": ("oilskin coat", 88.0, 6, 2.4),
    "P537": ("brass compass", 31.75, 43, 0.3),
    "P649": ("canvas tent", 146.0, 9, 7.5),
}
_ORDERS = {
    "O7015": {"product": "P422", "quantity": 1, "parcel": "X88"},
    "O7342": {"product": "P649", "quantity": 2, "parcel": "X51"},
}
_PARCELS = {"X88": "Marlpen", "X51": "Ulverhithe"}


def search_products(query: str) -> list[dict[str, str]]:
    """Find a shop product's id by name."""
    words = {word.removesuffix("es").removesuffix("s") for word in query.casefold().split()}
    return [
        {"product_id": id, "name": name}
        for id, (name, *_) in _PRODUCTS.items()
        if any(len(word) > 2 and word in name for word in words)
    ]


def product_details(product_id: str) -> dict[str, Any]:
    """A product's price and weight."""
    name, price, _, weight = entry(_PRODUCTS, product_id, "product id")
    return {"name": name, "price": price, "kg": weight}


def product_stock(product_id: str) -> int:
    """How many of a product are in stock."""
    id = named(_PRODUCTS, product_id, "product id")
    return _PRODUCTS[id][2] - _basket().get(id, 0)


def add_to_basket(product_id: str, quantity: int) -> str:
    """Put a product in the basket."""
    id = named(_PRODUCTS, product_id, "product id")
    if not 1 <= quantity <= product_stock(id):
        raise ValueError(f"{quantity} of {id} cannot be supplied.")
    _basket()[id] = _basket().get(id, 0) + quantity
    return "Added."


def view_basket() -> dict[str, Any]:
    """The basket's contents and total."""
    return {"items": _basket(), "total": sum(_PRODUCTS[id][1] * count for id, count in _basket().items())}


def empty_basket() -> str:
    """Remove everything from the basket."""
    _basket().clear()
    return "Emptied."


def get_order(order_id: str) -> dict[str, Any]:
    """Look up a past shop order."""
    return entry(_ORDERS, order_id, "order")


def track_parcel(parcel_id: str) -> str:
    """The town where a parcel is now."""
    return entry(_PARCELS, parcel_id, "parcel")


def _basket() -> dict[str, int]:
    return own("basket", {"P310": 1})
