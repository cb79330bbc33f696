//! Finds data races.
//!
//! Two accesses to one location race if one of them writes, and nothing orders them. Only two things
//! do: being the same invocation's, or a barrier for their address space that lies between them in
//! one workgroup. WGSL's atomics are relaxed, and order nothing.
//!
//! So an access is stamped with its invocation and with how many barriers that has passed, and the
//! verdict does not depend on the order in which the interpreter happens to run things. A location
//! keeps its last write and two reads, which is enough: a write races with some earlier read only if
//! it races with the latest, or with one by another workgroup, or by another invocation since the
//! last barrier, and the second read is one of those whenever there is one.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::code::{Code, Home, NOWHERE};
use crate::ir::Space;
use crate::launch::{Kind, Launch, Number};
use crate::{Error, Result, Span};

/// Stamps are kept in pages of so many locations, each made when first touched.
const PAGE: usize = 1024;

/// The most bytes of stamps.
const BYTES: usize = 512 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Action {
    Read,
    Write,
    WriteComponent,
}

/// What some instruction does to memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Touch {
    pub span: Span,
    action: Action,
}

impl Touch {
    pub fn read(span: Span) -> Touch {
        Touch { span, action: Action::Read }
    }

    pub fn write(span: Span) -> Touch {
        Touch { span, action: Action::Write }
    }

    pub fn write_component(span: Span) -> Touch {
        Touch { span, action: Action::WriteComponent }
    }

    pub fn verb(self) -> &'static str {
        ["reads it", "writes it", "writes a component of its vector, which may write them all"][self.action as usize]
    }
}

/// Two accesses that race: the earlier and the later, each with the serial number of its invocation.
pub struct Conflict {
    pub offset: u32,
    pub touches: [(u32, Touch); 2],
}

#[derive(Clone, Copy, Default)]
struct Stamp {
    /// The invocation's serial number plus one, or zero for no access.
    who: u32,
    barriers: u32,
    touch: u32,
}

type Pages<T> = Vec<Option<Box<[T]>>>;

/// The stamps of one memory that can be written.
struct Shadow {
    space: Space,
    /// Turns an offset into a location.
    shift: u32,
    writes: Pages<Stamp>,
    /// The latest, and another.
    reads: Pages<[Stamp; 2]>,
}

pub struct Races {
    shadows: Vec<Option<Shadow>>,
    touches: IndexSet<Touch, FxBuildHasher>,
    group_lanes: u32,
    /// For each lane, the first lane of its workgroup.
    leaders: Vec<u32>,
    /// For workgroup, storage and texture memory, the barriers that each lane has passed.
    barriers: [Vec<u32>; 3],
    /// The serial number of lane 0.
    first: u64,
    bytes: usize,
}

fn barrier_kind(space: Space) -> usize {
    match space {
        Space::Workgroup => 0,
        Space::Storage => 1,
        _ => 2,
    }
}

/// The entry for `location`, on a page that is made if need be and counted in `bytes`.
#[inline(always)]
fn entry<'p, T: Copy + Default>(pages: &'p mut Pages<T>, location: usize, bytes: &mut usize) -> &'p mut T {
    if pages.len() <= location / PAGE {
        pages.resize(location / PAGE + 1, None);
    }
    let page = pages[location / PAGE].get_or_insert_with(|| {
        *bytes += PAGE * size_of::<T>();
        vec![T::default(); PAGE].into()
    });
    &mut page[location % PAGE]
}

#[inline(always)]
fn peek<T: Copy + Default>(pages: &Pages<T>, location: usize) -> T {
    if let Some(Some(page)) = pages.get(location / PAGE) { page[location % PAGE] } else { T::default() }
}

impl Races {
    /// Watches nothing unless `enabled`.
    pub fn new(code: &Code, launch: &Launch, width: usize, enabled: bool) -> Races {
        let shadows = code.memories.iter().map(|memory| {
            let (layout, is_texture) = match &memory.home {
                Home::Workgroup(layout, _) => (layout, false),
                Home::Resource(position) => {
                    let resource = Some(&launch.resources[*position]).filter(|resource| resource.writable)?;
                    (&resource.layout, matches!(resource.kind, Kind::Texture(_)))
                }
            };
            // A texture's offsets count texels.
            let shift = if is_texture { 0 } else { 2 - u32::from(layout.kinds().contains(&Number::F16)) };
            enabled.then_some(Shadow { space: memory.space, shift, writes: Vec::new(), reads: Vec::new() })
        });
        Races {
            shadows: shadows.collect(),
            touches: IndexSet::default(),
            group_lanes: code.group_lanes,
            leaders: (0..width as u32).map(|lane| lane - lane % code.group_lanes).collect(),
            barriers: [(); 3].map(|()| vec![0; width]),
            first: 0,
            bytes: 0,
        }
    }

    pub fn watches(&self, memory: usize) -> bool {
        self.shadows[memory].is_some()
    }

    /// Starts a dispatch, which everything before is ordered with.
    pub fn forget(&mut self) {
        for shadow in self.shadows.iter_mut().flatten() {
            (shadow.writes, shadow.reads) = (Vec::new(), Vec::new());
        }
        self.bytes = 0;
    }

    /// Starts on the workgroups whose first invocation has this serial number.
    pub fn start(&mut self, first: u64) {
        self.first = first;
    }

    /// Whether a sample should end here, to stay clear of [`within_limits`](Self::within_limits).
    pub fn is_nearly_full(&self) -> bool {
        self.bytes > BYTES / 2
    }

    pub fn within_limits(&self) -> Result<()> {
        if self.bytes > BYTES || self.bytes > 0 && self.first > (u32::MAX / 2).into() {
            let limit = BYTES >> 20;
            return Err(Error::input(format!("this launch is too large to check for races in {limit} MiB"))
                .note("check a smaller launch, or a sample of this one by leaving out `--on cpu`"));
        }
        Ok(())
    }

    pub fn synchronize(&mut self, space: Space, active: &[u32]) {
        let passed = &mut self.barriers[barrier_kind(space)];
        active.iter().for_each(|&lane| passed[lane as usize] = passed[lane as usize].wrapping_add(1));
    }

    /// Records that each active lane touches its offset plus `distance`, and gives the first race.
    pub fn touch(
        &mut self,
        memory: usize,
        touch: Touch,
        active: &[u32],
        offsets: &[u32],
        distance: u32,
    ) -> Option<Conflict> {
        let shadow = self.shadows[memory].as_mut().filter(|_| self.bytes <= BYTES)?;
        let (id, first) = (self.touches.insert_full(touch).0 as u32, (self.first as u32).wrapping_add(1));
        // Each workgroup has workgroup memory afresh, so there another's stamps are merely stale.
        let is_common = shadow.space != Space::Workgroup;
        let (barriers, mut found) = (&self.barriers[barrier_kind(shadow.space)], None);
        for &lane in active.iter().filter(|&&lane| offsets[lane as usize] != NOWHERE) {
            let offset = offsets[lane as usize] + distance;
            let location = (offset >> shadow.shift) as usize;
            let now = Stamp { who: first.wrapping_add(lane), barriers: barriers[lane as usize], touch: id };
            let leader = first.wrapping_add(self.leaders[lane as usize]);
            let is_peer = |stamp: Stamp| stamp.who.wrapping_sub(leader) < self.group_lanes;
            let is_unordered = |stamp: Stamp| match is_peer(stamp) {
                true => stamp.who != now.who && stamp.barriers >= now.barriers,
                false => stamp.who != 0 && is_common,
            };
            let rival = if touch.action == Action::Read {
                let [latest, other] = entry(&mut shadow.reads, location, &mut self.bytes);
                if is_unordered(*latest) && (is_peer(*other) || !is_unordered(*other)) {
                    *other = *latest;
                }
                *latest = now;
                Some(peek(&shadow.writes, location)).filter(|&write| is_unordered(write))
            } else {
                let write = std::mem::replace(entry(&mut shadow.writes, location, &mut self.bytes), now);
                let [latest, other] = peek(&shadow.reads, location);
                [write, latest, other].into_iter().find(|&stamp| is_unordered(stamp))
            };
            if let (Some(rival), None) = (rival, &found) {
                let touches = [rival, now].map(|stamp| (stamp.who - 1, self.touches[stamp.touch as usize]));
                found = Some(Conflict { offset, touches });
            }
        }
        found
    }
}
