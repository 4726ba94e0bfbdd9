//! Places boxes in columns from left to right, with lanes for the edges that skip columns.
//!
//! `rust_sugiyama` orders each column and sets the heights. It gives no routes for edges, and takes quadratic
//! time to find components and to choose columns. So it is handed one component at a time, with the columns
//! already fixed and a vertex for each lane.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{greedy_feedback_arc_set, is_cyclic_directed, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::unionfind::UnionFind;
use petgraph::visit::EdgeRef;
use rust_sugiyama::configure::{Config, RankingType};

const ROW_GAP: i32 = 14;
const PART_GAP: i32 = 22;
/// Lanes can number edges times columns. The longest edges go without, once this many are given out.
const MOST_LANES: usize = 3000;

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

impl Rect {
    pub fn sized(width: i32, height: i32) -> Self {
        Self { width, height, ..Self::default() }
    }

    pub fn moved(self, x: i32, y: i32) -> Self {
        Self { x: self.x + x, y: self.y + y, ..self }
    }

    pub fn right(self) -> i32 {
        self.x + self.width
    }

    pub fn bottom(self) -> i32 {
        self.y + self.height
    }

    pub fn middle(self) -> i32 {
        self.y + self.height / 2
    }
}

#[derive(Debug, Default)]
pub struct Layers {
    pub boxes: Vec<Rect>,
    /// For each box, where its column ends. An edge runs level until there, to keep clear of wider boxes.
    pub column_ends: Vec<i32>,
    /// For each edge, its level stretches through the columns that it skips. `None` if it has no room of its own.
    pub lanes: Vec<Option<Vec<Rect>>>,
    pub extent: Rect,
}

/// A connected part of the graph.
#[derive(Default)]
struct Part {
    boxes: Vec<usize>,
    edges: Vec<usize>,
}

/// `edges` must hold no repeat and no edge from a box to itself. Cycles are allowed.
pub fn arrange(sizes: Vec<Rect>, edges: &[(usize, usize)], column_gap: i32) -> Layers {
    let columns = columns(sizes.len(), edges);
    let mut layers = Layers {
        column_ends: vec![0; sizes.len()],
        boxes: sizes,
        lanes: vec![None; edges.len()],
        extent: Rect::default(),
    };
    let parts = parts(&columns, edges);
    let extents: Vec<_> = parts.iter().map(|part| layers.place(part, &columns, edges, column_gap)).collect();
    layers.pack(&parts, &extents);
    layers
}

/// Each box goes as far left as it can, unless going right shortens more edges than it lengthens.
fn columns(count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let mut graph = DiGraph::<(), (), usize>::default();
    (0..count).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(edges);
    if is_cyclic_directed(&graph) {
        let backward: BTreeSet<_> = greedy_feedback_arc_set(&graph).map(|edge| edge.id()).collect();
        graph = graph.filter_map(|_, _| Some(()), |edge, _| (!backward.contains(&edge)).then_some(()));
    }
    let order = toposort(&graph, None).expect("the cycles were broken");
    let beside = |node, side| graph.neighbors_directed(node, side).map(NodeIndex::index);
    let mut columns = vec![0; count];
    for &node in &order {
        columns[node.index()] = beside(node, Incoming).map(|before| columns[before] + 1).max().unwrap_or(0);
    }
    for &node in order.iter().rev() {
        if beside(node, Outgoing).count() > beside(node, Incoming).count() {
            columns[node.index()] = beside(node, Outgoing).map(|after| columns[after] - 1).min().unwrap_or(0);
        }
    }
    columns
}

/// In the order of their first boxes. A part's edges are those that get room.
fn parts(columns: &[usize], edges: &[(usize, usize)]) -> Vec<Part> {
    let mut sets = UnionFind::new(columns.len());
    edges.iter().for_each(|&(from, to)| _ = sets.union(from, to));
    let labels = sets.into_labeling();
    let mut parts = indexmap::IndexMap::<usize, Part>::new();
    (0..columns.len()).for_each(|index| parts.entry(labels[index]).or_default().boxes.push(index));

    let skipped = |edge: usize| Some((columns[edges[edge].1].checked_sub(columns[edges[edge].0] + 1)?, edge));
    let mut lanes = 0;
    for (columns_skipped, edge) in (0..edges.len()).filter_map(skipped).collect::<BTreeSet<_>>() {
        lanes += columns_skipped;
        if lanes > MOST_LANES {
            break;
        }
        parts[&labels[edges[edge].0]].edges.push(edge);
    }
    parts.into_values().collect()
}

/// A part's boxes and lanes, with every link going from one column to the next.
#[derive(Default)]
struct Vertices {
    /// The column and the height of each.
    all: Vec<(usize, i32)>,
    links: BTreeSet<(u32, u32)>,
}

impl Vertices {
    fn add(&mut self, column: usize, height: i32) -> u32 {
        self.all.push((column, height));
        self.all.len() as u32 - 1
    }

    /// The crate puts a vertex just after its predecessors. One with none gets a link that is never drawn,
    /// from the column before its own and, if it can be, from near where it leads.
    fn anchor(&mut self) {
        let parents: HashMap<_, _> = self.links.iter().map(|&(from, to)| (to, from)).collect();
        let grandparent = |&(from, to): &(u32, u32)| Some((to, *parents.get(&from)?));
        let grandparents: HashMap<_, _> = self.links.iter().filter_map(grandparent).collect();
        let near = |&(from, to): &(u32, u32)| Some((from, *grandparents.get(&to)?));
        let near: HashMap<_, _> = self.links.iter().filter_map(near).collect();
        let by_column: BTreeMap<_, _> = self.all.iter().map(|&(column, _)| column).zip(0..).collect();
        for (vertex, &(column, _)) in (0..).zip(&self.all).filter(|(vertex, _)| !parents.contains_key(vertex))
        {
            let any = || by_column.range(..column).next_back().map(|(_, anchor)| anchor);
            self.links.extend(near.get(&vertex).or_else(any).map(|&anchor| (anchor, vertex)));
        }
    }

    /// The top of each.
    fn tops(&self) -> Vec<i32> {
        let mut tops = vec![0; self.all.len()];
        if self.links.is_empty() && self.all.len() == 1 {
            return tops;
        }
        let sizes: Vec<_> = (0..).zip(self.all.iter().map(|&(_, height)| (height.into(), 1.0))).collect();
        // The crate visits a vertex's links newest first.
        let links: Vec<_> = self.links.iter().rev().copied().collect();
        let (vertex_spacing, ranking_type) = (ROW_GAP.into(), RankingType::Up);
        let config = Config { vertex_spacing, ranking_type, transpose: false, ..Config::default() };
        let mut floor = 0;
        for (middles, ..) in rust_sugiyama::from_vertices_and_edges(&sizes, &links, &config) {
            let top = |&(vertex, (middle, _)): &(usize, (f64, f64))| middle as i32 - self.all[vertex].1 / 2;
            let shift = floor - middles.iter().map(top).min().unwrap_or(0);
            for placed in &middles {
                tops[placed.0] = top(placed) + shift;
                floor = floor.max(tops[placed.0] + self.all[placed.0].1 + ROW_GAP);
            }
        }
        tops
    }
}

impl Layers {
    /// Lays one part out from the origin, and gives its extent.
    fn place(&mut self, part: &Part, columns: &[usize], edges: &[(usize, usize)], column_gap: i32) -> Rect {
        let mut vertices = Vertices::default();
        let mut vertex_of = HashMap::new();
        let mut widths = BTreeMap::<usize, i32>::new();
        for &index in &part.boxes {
            vertex_of.insert(index, vertices.add(columns[index], self.boxes[index].height));
            let width = widths.entry(columns[index]).or_default();
            *width = self.boxes[index].width.max(*width);
        }

        // Edges into one box share their lanes, so that a wide fan-in draws one trunk.
        let mut trunks = HashMap::new();
        let mut routes = Vec::new();
        for &edge in &part.edges {
            let (from, to) = edges[edge];
            let lane = |column| *trunks.entry((to, column)).or_insert_with(|| vertices.add(column, 0));
            let lanes: Vec<_> = (columns[from] + 1..columns[to]).map(lane).collect();
            let way = [&[vertex_of[&from]], &lanes[..], &[vertex_of[&to]]].concat();
            vertices.links.extend(way.iter().copied().zip(way[1..].iter().copied()));
            routes.push((edge, lanes));
        }

        let mut right = -column_gap;
        let mut span_of = BTreeMap::new();
        for column in vertices.all.iter().map(|&(column, _)| column).collect::<BTreeSet<_>>() {
            let span = Rect::sized(widths.get(&column).copied().unwrap_or(0), 0).moved(right + column_gap, 0);
            right = span.right();
            span_of.insert(column, span);
        }
        vertices.anchor();
        let tops = vertices.tops();
        let slot = |vertex: u32| span_of[&vertices.all[vertex as usize].0].moved(0, tops[vertex as usize]);
        for &index in &part.boxes {
            let slot = slot(vertex_of[&index]);
            self.boxes[index] = self.boxes[index].moved(slot.x, slot.y);
            self.column_ends[index] = slot.right();
        }
        for (edge, lanes) in routes {
            self.lanes[edge] = Some(lanes.into_iter().map(slot).collect());
        }
        let bottoms = tops.iter().zip(&vertices.all).map(|(top, (_, height))| top + height);
        Rect::sized(right, bottoms.max().unwrap_or(0))
    }

    /// Stacks the parts, and begins another stack to the right where one would grow too tall to read.
    fn pack(&mut self, parts: &[Part], extents: &[Rect]) {
        let area = |extent: &Rect| f64::from(extent.width + PART_GAP) * f64::from(extent.height + PART_GAP);
        let tallest = (extents.iter().map(area).sum::<f64>() * 0.6).sqrt().max(560.0) as i32;
        let (mut x, mut y) = (0, 0);
        for (part, extent) in parts.iter().zip(extents) {
            if y > 0 && y + extent.height > tallest.max(self.extent.height) {
                (x, y) = (self.extent.width + PART_GAP, 0);
            }
            for &index in &part.boxes {
                self.boxes[index] = self.boxes[index].moved(x, y);
                self.column_ends[index] += x;
            }
            for &edge in &part.edges {
                self.lanes[edge].iter_mut().flatten().for_each(|lane| *lane = lane.moved(x, y));
            }
            let placed = extent.moved(x, y);
            self.extent =
                Rect::sized(self.extent.width.max(placed.right()), self.extent.height.max(placed.bottom()));
            y = placed.bottom() + PART_GAP;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn overlap(one: Rect, other: Rect) -> bool {
        one.x < other.right() && other.x < one.right() && one.y < other.bottom() && other.y < one.bottom()
    }

    fn graphs() -> impl Strategy<Value = (Vec<Rect>, Vec<(usize, usize)>)> {
        let size = (100..400, 40..300).prop_map(|(width, height)| Rect::sized(width, height));
        let edges = prop::collection::btree_set((0..24usize, 0..24usize), 0..50);
        (
            prop::collection::vec(size, 24),
            edges.prop_map(|edges| edges.into_iter().filter(|(a, b)| a != b).collect()),
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]

        #[test]
        fn no_box_covers_another_or_a_lane_even_with_cycles((sizes, edges) in graphs()) {
            let layers = arrange(sizes, &edges, 50);
            for (index, &one) in layers.boxes.iter().enumerate() {
                prop_assert!(one.right() <= layers.extent.width && one.bottom() <= layers.extent.height);
                let mut others = layers.boxes[..index].iter().chain(layers.lanes.iter().flatten().flatten());
                prop_assert!(!others.any(|&other| overlap(one, other)));
            }
        }

        #[test]
        fn edges_run_from_left_to_right((sizes, mut edges) in graphs()) {
            edges.retain(|(from, to)| from < to);
            let layers = arrange(sizes, &edges, 50);
            for (from, to) in edges {
                prop_assert!(layers.boxes[from].right() < layers.boxes[to].x);
            }
        }
    }

    #[test]
    fn lanes_are_bounded_when_every_step_of_a_chain_feeds_its_end() {
        let edges: Vec<_> = (0..198).flat_map(|step| [(step, step + 1), (step, 199)]).collect();
        let layers = arrange(vec![Rect::sized(100, 40); 200], &edges, 50);
        let lanes = layers.lanes.iter().flatten().flatten().count();
        assert!((1..=MOST_LANES).contains(&lanes));
    }
}
