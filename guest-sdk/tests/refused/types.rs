#[alongside_guest::component]
mod types {
    use std::collections::HashMap;

    pub struct Sizes {
        length: usize,
    }

    pub struct Tree {
        children: Vec<Tree>,
    }

    pub struct Meters(f64);

    pub struct Pair<T> {
        both: (T, T),
    }

    pub fn in_a_field(sizes: Sizes) {
        let _ = sizes;
    }
    pub fn map(_counts: Option<HashMap<String, u32>>) {}
    pub fn recursive(_tree: Tree) {}
    pub fn tuple_struct(_length: Meters) {}
    pub fn generic_record(_pair: Pair<u8>) {}
    pub fn array(_point: [f32; 3]) {}
    pub fn outside(_value: super::Outside) {}
    pub fn mutable(_values: &mut Vec<u8>) {}
    pub fn nested_reference(_words: Vec<&str>) {}
    pub fn unit(_nothing: Vec<()>) {}
    pub fn incoming_error(_outcome: std::io::Result<u8>) {}
    pub fn opaque() -> impl Iterator<Item = u8> {
        0..1
    }
}

struct Outside;

fn main() {}
