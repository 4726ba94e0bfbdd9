//! Boxes within boxes, and the arrows between them, as coordinates and SVG paths.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::Serialize;

use super::layers::{Rect, arrange};

const BOX_HEIGHT: i32 = 46;
const FRAME_PADDING: i32 = 14;
const FRAME_TITLE: i32 = 36;
/// The width of an average letter of a box's title, and the room beside the title.
const LETTER: i32 = 7;
const BESIDE_TITLE: i32 = 58;
pub const LONGEST_TITLE: usize = 32;

/// A box, or a frame if others name it as their parent. It comes after its parent.
pub struct Node {
    pub parent: Option<usize>,
    pub letters: usize,
}

/// Arrows by their ends, each with its label. They join boxes, never frames.
pub type Links = BTreeMap<(usize, usize), Option<String>>;

#[derive(Debug, Default, Serialize)]
pub struct Diagram {
    pub boxes: Vec<Rect>,
    pub arrows: Vec<Arrow>,
    pub extent: Rect,
}

#[derive(Debug, Serialize)]
pub struct Arrow {
    pub path: String,
    /// The boxes that it touches.
    pub ends: Vec<usize>,
    pub label: Option<Label>,
}

#[derive(Debug, Serialize)]
pub struct Label {
    text: String,
    x: i32,
    y: i32,
}

/// The children of one frame, or of the whole picture.
#[derive(Default)]
struct Level<'a> {
    members: Vec<usize>,
    /// The links that run between two members or things inside them.
    bundles: BTreeMap<(usize, usize), Vec<Link<'a>>>,
    column_ends: Vec<i32>,
    lanes: Vec<Option<Vec<Rect>>>,
}

struct Link<'a> {
    from: usize,
    to: usize,
    label: Option<&'a str>,
}

/// Each frame is laid out by itself, and then takes part in its parent's layout as one large box.
pub fn draw(nodes: &[Node], links: &Links) -> Diagram {
    let mut levels = BTreeMap::<Option<usize>, Level>::new();
    let mut seats = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let members = &mut levels.entry(node.parent).or_default().members;
        seats.push(members.len());
        members.push(index);
    }
    for (&(from, to), label) in links {
        let (mut tail, mut head) = (from, to);
        while nodes[tail].parent != nodes[head].parent {
            let inner = if nodes[tail].parent > nodes[head].parent { &mut tail } else { &mut head };
            *inner = nodes[*inner].parent.expect("the greater of two parents is one");
        }
        let bundle = levels.entry(nodes[tail].parent).or_default().bundles.entry((seats[tail], seats[head]));
        bundle.or_default().push(Link { from, to, label: label.as_deref() });
    }

    let mut diagram = Diagram { boxes: vec![Rect::default(); nodes.len()], ..Diagram::default() };
    for (frame, level) in levels.iter_mut().rev() {
        let extent = level.lay_out(nodes, &mut diagram.boxes);
        match *frame {
            Some(frame) => {
                let width = (extent.width + 2 * FRAME_PADDING).max(width_for(nodes[frame].letters));
                diagram.boxes[frame] = Rect::sized(width, extent.height + FRAME_TITLE + FRAME_PADDING);
            }
            None => diagram.extent = extent,
        }
    }
    for (index, node) in nodes.iter().enumerate() {
        let (x, y) = diagram.origin(node.parent);
        diagram.boxes[index] = diagram.boxes[index].moved(x, y);
    }
    for (&frame, level) in &levels {
        let (x, y) = diagram.origin(frame);
        for ((&(tail, head), links), lanes) in level.bundles.iter().zip(&level.lanes) {
            let way = Way {
                leave: level.column_ends[tail] + x,
                lanes: lanes.as_ref().map(|lanes| lanes.iter().map(|lane| lane.moved(x, y)).collect()),
                enter: diagram.boxes[level.members[head]].x,
            };
            diagram.connect(links, &way);
        }
    }
    diagram
}

fn width_for(letters: usize) -> i32 {
    letters.clamp(11, LONGEST_TITLE) as i32 * LETTER + BESIDE_TITLE
}

impl Level<'_> {
    /// Frames among the members already have their sizes.
    fn lay_out(&mut self, nodes: &[Node], boxes: &mut [Rect]) -> Rect {
        let is_plain = |&&member: &&usize| boxes[member].width == 0;
        let letters = self.members.iter().filter(is_plain).map(|&member| nodes[member].letters).max();
        let plain = Rect::sized(width_for(letters.unwrap_or(0)), BOX_HEIGHT);
        let sizes = self.members.iter().map(|member| if is_plain(&member) { plain } else { boxes[*member] });
        let labels = self.bundles.values().flatten().filter_map(|link| link.label);
        let longest_label = labels.map(|label| label.chars().count()).max().unwrap_or(0);
        let gap = (longest_label.min(LONGEST_TITLE) as i32 * 6 + 28).max(52);

        let layers = arrange(sizes.collect(), &self.bundles.keys().copied().collect::<Vec<_>>(), gap);
        self.members.iter().zip(layers.boxes).for_each(|(&member, placed)| boxes[member] = placed);
        (self.column_ends, self.lanes) = (layers.column_ends, layers.lanes);
        layers.extent
    }
}

/// The stretch that a bundle's arrows share.
struct Way {
    leave: i32,
    lanes: Option<Vec<Rect>>,
    enter: i32,
}

impl Diagram {
    fn origin(&self, frame: Option<usize>) -> (i32, i32) {
        frame.map_or((0, 0), |frame| (self.boxes[frame].x + FRAME_PADDING, self.boxes[frame].y + FRAME_TITLE))
    }

    fn connect(&mut self, links: &[Link], way: &Way) {
        let sources: BTreeSet<_> = links.iter().map(|link| link.from).collect();
        let targets: BTreeSet<_> = links.iter().map(|link| link.to).collect();
        let joins_all =
            sources.len() > 1 && targets.len() > 1 && sources.len() * targets.len() == links.len();
        if joins_all && way.lanes.is_some() && links.iter().all(|link| link.label.is_none()) {
            return self.join(&sources, &targets, way);
        }
        for link in links {
            let (from, to) = (self.boxes[link.from], self.boxes[link.to]);
            let mut pen = Pen::at(from.right(), from.middle());
            let (x, y) = match &way.lanes {
                Some(lanes) => {
                    pen.level(way.leave);
                    lanes.iter().for_each(|lane| pen.pass(*lane));
                    pen.bend(way.enter - HEAD, to.middle())
                }
                None => pen.arch(to.x - HEAD, to.middle()),
            };
            pen.point_at(to.x);
            let label = link.label.map(|text| Label { text: text.to_owned(), x, y });
            self.arrows.push(Arrow { path: pen.path, ends: vec![link.from, link.to], label });
        }
    }

    /// Every source leads to every target, so the arrows can meet in one point and lose nothing.
    fn join(&mut self, sources: &BTreeSet<usize>, targets: &BTreeSet<usize>, way: &Way) {
        let middles = sources.iter().chain(targets).map(|&node| i64::from(self.boxes[node].middle()));
        let mean = (middles.sum::<i64>() / (sources.len() + targets.len()) as i64) as i32;
        let between = [Rect::default().moved((way.leave + way.enter) / 2, mean)];
        let lanes = way.lanes.as_deref().filter(|lanes| !lanes.is_empty()).unwrap_or(&between);
        let mut pen = Pen::default();
        for from in sources.iter().map(|&node| self.boxes[node]) {
            pen.jump(from.right(), from.middle());
            pen.level(way.leave);
            pen.pass(lanes[0]);
        }
        lanes[1..].iter().for_each(|lane| pen.pass(*lane));
        let (x, y) = (pen.x, pen.y);
        for to in targets.iter().map(|&node| self.boxes[node]) {
            pen.jump(x, y);
            pen.bend(way.enter - HEAD, to.middle());
            pen.point_at(to.x);
        }
        self.arrows.push(Arrow {
            path: pen.path,
            ends: sources.union(targets).copied().collect(),
            label: None,
        });
    }
}

/// The level stretch that an arrow's head sits on.
const HEAD: i32 = 7;

#[derive(Default)]
struct Pen {
    path: String,
    x: i32,
    y: i32,
}

impl Pen {
    fn at(x: i32, y: i32) -> Self {
        let mut pen = Self::default();
        pen.jump(x, y);
        pen
    }

    fn stroke(&mut self, command: std::fmt::Arguments, x: i32, y: i32) {
        self.path.write_fmt(command).expect("a string takes any text");
        (self.x, self.y) = (x, y);
    }

    fn jump(&mut self, x: i32, y: i32) {
        self.stroke(format_args!("M{x} {y}"), x, y);
    }

    fn level(&mut self, x: i32) {
        if x != self.x {
            self.stroke(format_args!("H{x}"), x, self.y);
        }
    }

    /// Gives the middle of the curve.
    fn bend(&mut self, x: i32, y: i32) -> (i32, i32) {
        let (half, from) = ((self.x + x) / 2, self.y);
        if y == from {
            self.level(x);
        } else {
            self.stroke(format_args!("C{half} {from} {half} {y} {x} {y}"), x, y);
        }
        (half, (from + y) / 2)
    }

    fn pass(&mut self, lane: Rect) {
        self.bend(lane.x, lane.y);
        self.level(lane.right());
    }

    /// Goes over the boxes on its way, in either direction. Gives the top of the curve.
    fn arch(&mut self, x: i32, y: i32) -> (i32, i32) {
        let (from_x, from_y, top) = (self.x, self.y, self.y.min(y) - BOX_HEIGHT);
        let (out, back) = (from_x + 24, x - 24);
        let curve =
            format_args!("C{out} {from_y} {out} {top} {from_x} {top}H{x}C{back} {top} {back} {y} {x} {y}");
        self.stroke(curve, x, y);
        ((from_x + x) / 2, top)
    }

    fn point_at(&mut self, x: i32) {
        self.level(x - 1);
        self.path.push_str("m-5-4 5 4-5 4");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(parents: &[Option<usize>]) -> Vec<Node> {
        parents.iter().map(|&parent| Node { parent, letters: 8 }).collect()
    }

    fn links(pairs: &[(usize, usize)]) -> Links {
        pairs.iter().map(|&pair| (pair, None)).collect()
    }

    #[test]
    fn a_frame_holds_its_boxes_at_any_depth() {
        let nodes = nodes(&[None, None, Some(1), Some(1), Some(3), Some(3), None]);
        let diagram = draw(&nodes, &links(&[(0, 2), (2, 4), (4, 5), (5, 6), (0, 5)]));
        for (node, inner) in nodes.iter().zip(&diagram.boxes) {
            let outer = node.parent.map_or(diagram.extent, |parent| diagram.boxes[parent]);
            assert!(outer.x <= inner.x && inner.right() <= outer.right());
            assert!(outer.y <= inner.y && inner.bottom() <= outer.bottom());
        }
        assert_eq!(diagram.arrows.len(), 5);
    }

    #[test]
    fn arrows_between_frames_meet_only_when_each_source_leads_to_each_target() {
        let nodes = nodes(&[None, Some(0), Some(0), None, Some(3), Some(3)]);
        assert_eq!(draw(&nodes, &links(&[(1, 4), (1, 5), (2, 4), (2, 5)])).arrows.len(), 1);
        assert_eq!(draw(&nodes, &links(&[(1, 4), (1, 5), (2, 5)])).arrows.len(), 3);
    }

    #[test]
    fn a_way_out_of_a_frame_and_back_in_is_drawn() {
        let diagram = draw(&nodes(&[None, Some(0), Some(0), None]), &links(&[(1, 3), (3, 2)]));
        assert_eq!(diagram.arrows.len(), 2);
    }
}
