//! A source text with everything needed to run it.

use serde::{Deserialize, Serialize};

use super::Program;
use super::infer::{LaunchQuality, infer_header};
use super::interpreter::{Config, Trace};
use crate::ir::Module;
use crate::launch::{Contents, DEFAULT_MAX_BYTES, Files, Header, Launch};
use crate::{Error, Language, Result};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Limits {
    /// For all buffers and textures together.
    pub max_bytes: u64,
    /// For one launch.
    pub max_seconds: f64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { max_bytes: DEFAULT_MAX_BYTES, max_seconds: 10.0 }
    }
}

/// What a launch needs besides its text.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub files: Files,
    /// The entry point to run, where the header does not say.
    pub kernel: Option<String>,
    pub limits: Limits,
}

#[derive(Clone)]
pub struct Experiment {
    pub source: String,
    pub language: Language,
    pub module: Module,
    pub launch: Launch,
    /// Whether the source has no header, so that `launch.header` was inferred.
    pub is_proposed: bool,
    /// How much of the kernel an inferred launch exercises.
    pub inferred_quality: Option<LaunchQuality>,
    /// The contents before the launch.
    pub initial: Contents,
    pub files: Files,
    pub limits: Limits,
}

impl Experiment {
    pub fn new(source: &str, language: Language, setup: &Setup) -> Result<Experiment> {
        let module = language.read(source)?;
        let stated = Header::parse(source)?;
        let is_proposed = stated.is_none();
        let (mut header, inferred_quality) =
            stated.map_or_else(|| infer_header(&module, setup), |header| Ok((header, None)))?;
        for step in header.steps.iter_mut().filter(|step| step.kernel.is_none()) {
            step.kernel = setup.kernel.clone();
        }
        let launch = Launch::new(&module, header, &setup.files)?;
        if let Some(name) =
            setup.kernel.as_ref().filter(|&name| launch.dispatches.iter().all(|run| run.kernel != *name))
        {
            return Err(Error::input(format!("the launch header does not run `{name}`"))
                .at(launch.header.place("step.0.kernel")));
        }
        let initial = launch.contents(setup.limits.max_bytes)?;
        let (files, limits) = (setup.files.clone(), setup.limits);
        Ok(Experiment {
            source: source.into(),
            language,
            module,
            launch,
            is_proposed,
            inferred_quality,
            initial,
            files,
            limits,
        })
    }

    /// The source as it was written, to be run on its own launch.
    pub fn original(&self) -> Program<'_> {
        let text = (self.language == Language::Wgsl).then_some(&self.source[..]);
        Program { module: &self.module, text, dispatches: self.launch.dispatches.clone() }
    }

    /// The same source on another launch.
    pub fn with_launch(&self, launch: Launch, initial: Contents) -> Experiment {
        let Experiment { language, is_proposed, limits, .. } = *self;
        let (source, module, files) = (self.source.clone(), self.module.clone(), self.files.clone());
        Experiment { source, language, module, launch, is_proposed, inferred_quality: None, initial, files, limits }
    }

    /// The module, with the header in force even if that was inferred, for the passes that read it.
    pub fn with_header(&self) -> Module {
        let mut module = self.module.clone();
        if self.is_proposed {
            module.preamble = self.launch.header.write_into(&module.preamble);
        }
        module
    }

    /// A later version of the module, to be run with the workgroup counts of its own header.
    pub fn version<'a>(&self, module: &'a Module) -> Program<'a> {
        Program { module, text: None, dispatches: self.launch.dispatches_for(module) }
    }

    /// Runs `program` on this experiment's contents in the interpreter, under its time limit.
    pub fn interpret(
        &self,
        program: &Program,
        config: Config,
        progress: &mut dyn FnMut(f64),
    ) -> Result<(Contents, Trace)> {
        let run = self.interpret_dispatches(program, 0..program.dispatches.len(), &self.initial, config, progress)?;
        Ok((self.launch.merge_contents(&run.results, &self.initial), run.trace))
    }
}
