//! Bounds that keep hostile or generated input from exhausting the stack, time or memory.

/// The longest source text, in bytes.
pub const SOURCE_BYTES: usize = 16 << 20;

/// The deepest nesting of regions. Every walk over the IR recurses this far at most.
pub const REGION_DEPTH: usize = 400;

/// The most operators in one statement of WGSL, whose reader recurses over them.
pub const STATEMENT_OPERATORS: usize = 1024;

/// The deepest nesting of parentheses in WGSL.
pub const PARENTHESES: usize = 128;

/// The most `else if` arms in one chain. Chrome stops at about 126.
pub const ELSE_IF_ARMS: usize = 256;

/// The deepest nesting of groups in a pass list.
pub const PASS_LIST_DEPTH: usize = 16;

/// Passes do not nest regions deeper than this, since Chrome rejects 63 levels of statements.
pub const GROWN_DEPTH: usize = 36;

/// Inside this many loops, passes and analyses no longer guess and go back, since each level would do
/// the work of all those inside it again.
pub const GUESSED_LOOPS: usize = 6;

/// For the same reason, a pass that searches a whole loop passes over one that holds more levels than this.
pub const SEARCHED_LEVELS: usize = 16;

/// Inlining and unrolling do not grow a function past this many instructions.
pub const GROWN_INSTRUCTIONS: usize = 20_000;

/// `check-bounds` cannot decline, so it fails if the calls that it must inline grow a function past this.
pub const CHECKED_INSTRUCTIONS: usize = 200_000;

/// The most scalars in a constant that is not all zeros.
pub const CONSTANT_SCALARS: u64 = 1 << 20;

/// A thread's stack that holds input which nests to these limits, in Kerf, naga and a driver.
pub const STACK_BYTES: usize = 256 << 20;
