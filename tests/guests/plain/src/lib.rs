//! A component from plain wit-bindgen that knows nothing of Alongside.

use std::cell::Cell;

use bindings::exports::example::plain::{bank, left, right, values};

mod bindings {
    wit_bindgen::generate!();
}

#[derive(Debug)]
pub struct Component;

// Native linkers refuse the names of the exports.
#[cfg(target_arch = "wasm32")]
bindings::export!(Component with_types_in bindings);

impl bindings::Guest for Component {
    fn greet(name: String) -> String {
        format!("Hello, {name}!")
    }
}

#[derive(Debug)]
pub struct Tally(Cell<i32>);

impl left::Guest for Component {
    type Tally = Tally;

    fn side() -> String {
        "left".to_owned()
    }
}

impl left::GuestTally for Tally {
    fn new(start: i32) -> Self {
        Self(Cell::new(start))
    }

    fn apply(&self, amount: i32) -> i32 {
        self.0.update(|total| total + amount);
        self.0.get()
    }
}

impl right::Guest for Component {
    type Tally = Tally;

    fn side() -> String {
        "right".to_owned()
    }
}

impl right::GuestTally for Tally {
    fn new(start: i32) -> Self {
        Self(Cell::new(start))
    }

    fn apply(&self, amount: i32) -> i32 {
        self.0.update(|total| total - amount);
        self.0.get()
    }
}

#[derive(Debug)]
pub struct Account(Cell<u32>);

#[derive(Debug)]
pub struct Receipt(u32);

impl bank::Guest for Component {
    type Account = Account;
    type Receipt = Receipt;
}

impl bank::GuestReceipt for Receipt {
    fn amount(&self) -> u32 {
        self.0
    }
}

impl bank::GuestAccount for Account {
    fn new(balance: u32) -> Result<Self, String> {
        match balance {
            ..=1000 => Ok(Self(Cell::new(balance))),
            _ => Err(format!("{balance} is too much")),
        }
    }

    fn currency() -> String {
        "EUR".to_owned()
    }

    fn balance(&self) -> u32 {
        self.0.get()
    }

    fn withdraw(&self, amount: u32) -> bank::Receipt {
        let amount = amount.min(self.0.get());
        self.0.update(|balance| balance - amount);
        bank::Receipt::new(Receipt(amount))
    }

    fn refund(&self, receipt: bank::ReceiptBorrow<'_>) -> u32 {
        self.0.update(|balance| balance + receipt.get::<Receipt>().0);
        self.0.get()
    }
}

impl values::Guest for Component {
    fn echo(value: values::Everything) -> values::Everything {
        value
    }
}
