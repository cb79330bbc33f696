//! A pass of your own: `pow(x, 2.0)` becomes `x * x`. Run it with `cargo run --example plain_pass`.

use kerf::Language;
use kerf::ir::Op;
use kerf::pipeline::{Action, Context, Hooks, Node, PassInfo, PassManager, Rewrite, Rewriter};

struct Square;

impl Hooks for Square {
    fn name(&self) -> &'static str {
        "square"
    }

    fn rewrite(&mut self, rewriter: &mut Rewriter, node: &mut Node) -> Rewrite {
        match (node.op, &node.args[..]) {
            (Op::Pow, &[base, exponent]) if rewriter.module.as_word(exponent) == Some(2f32.to_bits()) => {
                rewriter.done("powers squared", |_| "this power is a product".into());
                node.change(Op::Mul, &[base, base])
            }
            _ => Rewrite::Keep,
        }
    }
}

const SOURCE: &str = "
@group(0) @binding(0) var<storage, read_write> data: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  var exponent = 1.0;
  exponent += 1.0;
  data[id.x] = pow(data[id.x], exponent);
}";

fn main() -> kerf::Result<()> {
    let mut registry = kerf::passes::registry();
    // `requires` brings in the passes that make the exponent a constant.
    let pass = PassInfo::new("square", "Squares by multiplying.", |_| Action::rewrite(Square));
    registry.passes.push(pass.requires(&["ssa", "fold"]));

    let mut manager = PassManager::new(registry);
    manager.add("square,dce")?;
    let mut module = Language::Wgsl.read(SOURCE)?;
    manager.run(&mut module, &mut Context::default())?;

    let output = Language::Wgsl.write(&module).text;
    assert!(!output.contains("pow"));
    print!("{output}");
    Ok(())
}

#[test]
fn runs_and_gives_what_it_claims() {
    main().unwrap();
}
