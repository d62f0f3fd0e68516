"""A shop's help desk. Its tools refuse only what is impossible: keeping to the policy is the agent's job."""

import json
from pathlib import Path


class Desk:
    def __init__(self):
        self.records = json.loads(Path(__file__).with_name("records.json").read_text("utf-8"))
        self.tools = [
            self.find_customer,
            self.get_order,
            self.cancel_order,
            self.change_address,
            self.return_item,
            self.add_credit,
            self.transfer_to_person,
        ]

    def state(self):
        return self.records

    def find_customer(self, email: str):
        """Identify a customer by email address. Gives their credit, saved addresses and order ids."""
        email = email.strip().lower()
        if email not in self.records["customers"]:
            raise ValueError("No customer has that email address.")
        orders = [id for id, order in self.records["orders"].items() if order["customer"] == email]
        return self.records["customers"][email] | {"orders": orders}

    def get_order(self, order_id: str):
        """Look up an order: its customer, status, dates, items and prices."""
        if not (order := self.records["orders"].get(order_id.strip(" #").upper())):
            raise ValueError("There is no such order.")
        return order

    def cancel_order(self, order_id: str):
        """Cancel a whole order, and refund it."""
        order = self.get_order(order_id)
        if order["status"] == "cancelled":
            raise ValueError("That order is already cancelled.")
        order["status"] = "cancelled"
        return f"Cancelled. The refund is ${sum(item['price'] for item in order['items'].values()):.2f}."

    def change_address(self, order_id: str, address: str):
        """Send an order to another of the customer's saved addresses, such as home or work."""
        order = self.get_order(order_id)
        saved = self.records["customers"][order["customer"]]["addresses"]
        chosen = [name for name, street in saved.items() if address.strip().lower() in (name, street.lower())]
        if not chosen:
            raise ValueError(f"The saved addresses are: {', '.join(saved)}.")
        order["address"] = chosen[0]
        return f"It will go to {saved[chosen[0]]}."

    def return_item(self, order_id: str, item: str):
        """Take back one item of an order, by its name, and refund it."""
        items = self.get_order(order_id)["items"]
        if not (found := items.get(item.strip().lower())):
            raise ValueError(f"The items of that order are: {', '.join(items)}.")
        if found.get("returned"):
            raise ValueError("That item has already been returned.")
        found["returned"] = True
        return f"Returned. The refund is ${found['price']:.2f}."

    def add_credit(self, order_id: str, dollars: float):
        """Give store credit to the customer of an order."""
        customer = self.records["customers"][self.get_order(order_id)["customer"]]
        customer["credit"] += dollars
        return f"Their credit is now ${customer['credit']:.2f}."

    def transfer_to_person(self):
        """Hand the conversation to a person. This ends it."""
        self.records["transferred"] = True
        return "Transferred."
