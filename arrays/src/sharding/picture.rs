//! Drawings of which devices hold which parts of an array.

use std::fmt;

use super::Sharding;
use crate::listed::{Listed, abridged};
use crate::{Device, Result, Shape};

const MOST_BLOCKS: usize = 8;
const MOST_PLANES: usize = 4;
const MOST_REPLICAS: usize = 8;

impl Sharding {
    /// Draws which devices hold which parts of an array of `shape`.
    ///
    /// The first axis runs down and the second across. If later axes are split, there is one grid
    /// for each of their parts. The middle of a long row, column or list is left out.
    ///
    /// ```text
    /// [8, 6] as P("x", "y") on Mesh(x=2, y=2, devices [0, 1, 2, 3])
    ///       0:3   3:6
    ///     ┌─────┬─────┐
    /// 0:4 │  0  │  1  │
    ///     ├─────┼─────┤
    /// 4:8 │  2  │  3  │
    ///     └─────┴─────┘
    /// ```
    #[doc(hidden)]
    pub fn picture(&self, shape: &Shape) -> Result<String> {
        self.check(shape)?;
        Ok(format!("{shape} as {self:?}\n{}", Picture::new(self, Some(shape)).draw()))
    }
}

/// A picture of which devices hold what.
impl fmt::Display for Sharding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}\n{}", Picture::new(self, None).draw())
    }
}

struct Picture<'a> {
    sharding: &'a Sharding,
    shape: Option<&'a Shape>,
    rows: usize,
    columns: usize,
    /// How many parts the axes after the second are cut into, together.
    planes: usize,
    /// The positions of the devices that hold each shard, by shard number.
    holders: Vec<Vec<usize>>,
}

impl<'a> Picture<'a> {
    fn new(sharding: &'a Sharding, shape: Option<&'a Shape>) -> Self {
        let mut holders = vec![Vec::new(); sharding.shard_count()];
        let numbers = sharding.devices().iter().filter_map(|&device| sharding.shard_number(device));
        for (position, number) in numbers.enumerate() {
            holders[number].push(position);
        }
        let mut counts = sharding.layout.block_counts().into_iter();
        let (rows, columns) = (counts.next().unwrap_or(1), counts.next().unwrap_or(1));
        Self { sharding, shape, rows, columns, planes: counts.product(), holders }
    }

    fn draw(&self) -> String {
        let mut lines = Vec::new();
        for plane in abridged(self.planes, MOST_PLANES) {
            match plane {
                Some(plane) => {
                    lines.extend(self.heading(plane));
                    lines.extend(self.grid(plane).lines());
                }
                None => lines.push("…".to_owned()),
            }
        }
        lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
    }

    /// Says which part of the later axes a plane shows, if there is more than one.
    fn heading(&self, plane: usize) -> Option<String> {
        if self.planes == 1 {
            return None;
        }
        let position = self.holders_of(0, 0, plane)[0];
        let (layout, counts) = (&self.sharding.layout, self.sharding.layout.block_counts());
        let later: Vec<_> = match self.shape {
            Some(shape) => (2..shape.len()).map(|axis| self.indices(position, axis)).collect(),
            None => (layout.blocks_at(position).iter().zip(counts).skip(2))
                .map(|(block, count)| match count {
                    1 => ":".to_owned(),
                    _ => format!("part {} of {count}", block + 1),
                })
                .collect(),
        };
        Some(format!("[:, :, {}]", later.join(", ")))
    }

    fn grid(&self, plane: usize) -> Grid {
        let rows: Vec<_> = abridged(self.rows, MOST_BLOCKS).collect();
        let columns: Vec<_> = abridged(self.columns, MOST_BLOCKS).collect();
        let label = |row, column, axis| self.indices(self.holders_of(row, column, plane)[0], axis);
        let cell = |row: Option<usize>, column: Option<usize>| match row.zip(column) {
            Some((row, column)) => self.devices_at(self.holders_of(row, column, plane)),
            None => "…".to_owned(),
        };
        Grid {
            left: rows.iter().map(|r| r.map(|r| label(r, 0, 0)).unwrap_or_default()).collect(),
            top: columns.iter().map(|c| c.map(|c| label(0, c, 1)).unwrap_or_default()).collect(),
            cells: rows.iter().map(|&r| columns.iter().map(|&c| cell(r, c)).collect()).collect(),
        }
    }

    fn holders_of(&self, row: usize, column: usize, plane: usize) -> &[usize] {
        &self.holders[(row * self.columns + column) * self.planes + plane]
    }

    fn devices_at(&self, positions: &[usize]) -> String {
        let devices: Vec<Device> =
            positions.iter().map(|&at| self.sharding.devices()[at]).collect();
        Listed::at_most(MOST_REPLICAS, &devices).to_string()
    }

    /// What the device at `position` holds of `axis`, or nothing if there is no such axis.
    fn indices(&self, position: usize, axis: usize) -> String {
        let region = self.shape.map(|shape| self.sharding.layout.region_at(shape, position));
        let range = region.as_ref().and_then(|region| region.ranges().get(axis));
        range.map(|range| format!("{}:{}", range.start, range.end)).unwrap_or_default()
    }
}

/// Text in boxes, with a label for each row and column.
struct Grid {
    left: Vec<String>,
    top: Vec<String>,
    cells: Vec<Vec<String>>,
}

impl Grid {
    fn lines(&self) -> Vec<String> {
        let width_of = |text: &String| text.chars().count();
        let width = self.cells.iter().flatten().chain(&self.top).map(width_of).max().unwrap_or(0);
        let margin = self.left.iter().map(width_of).max().unwrap_or(0);
        let gap = if margin > 0 { " " } else { "" };

        let line = |label: &str, [left, middle, right]: [&str; 3], parts: Vec<String>| {
            format!("{label:>margin$}{gap}{left}{}{right}", parts.join(middle))
        };
        let rule = |joints| line("", joints, vec!["─".repeat(width + 2); self.top.len()]);
        let centered = |texts: &[String]| texts.iter().map(|t| format!(" {t:^width$} ")).collect();

        let mut lines = Vec::new();
        if self.top.iter().any(|label| !label.is_empty()) {
            lines.push(line("", [" "; 3], centered(&self.top)));
        }
        for (row, (label, cells)) in self.left.iter().zip(&self.cells).enumerate() {
            lines.push(rule(if row == 0 { ["┌", "┬", "┐"] } else { ["├", "┼", "┤"] }));
            lines.push(line(label, ["│"; 3], centered(cells)));
        }
        lines.push(rule(["└", "┴", "┘"]));
        lines
    }
}
