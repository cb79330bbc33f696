//! Repeats a launch on live buffers, so that a simulation advances.

use super::interpreter::Config;
#[cfg(feature = "gpu")]
use super::{Backend, Compiled, Probe, Screening, ScreeningError, Session, gpu::Gpu};
use super::{Device, Experiment, Program};
use crate::launch::{Contents, Launch};
use crate::{Language, Result};

pub struct Player {
    /// Its original is the program that is played, and its initial contents are those after the last launch.
    experiment: Experiment,
    #[cfg(feature = "gpu")]
    device: Option<DevicePlayer>,
}

/// A later launch may be endless though the first is not, so the device always runs a probe.
#[cfg(feature = "gpu")]
struct DevicePlayer {
    gpu: Gpu,
    probe: Probe,
    session: <Gpu as Backend>::Session,
    compiled: Compiled<<Gpu as Backend>::Pipelines>,
}

#[cfg(feature = "gpu")]
impl DevicePlayer {
    async fn new(gpu: &Gpu, experiment: &Experiment) -> Result<DevicePlayer, ScreeningError> {
        gpu.check_support(&experiment.module, &experiment.launch).map_err(ScreeningError::Unsupported)?;
        let baseline = experiment.screen_launch(gpu, Screening::MINIMAL, &mut |_| {}).await?;
        let mut probe = Probe::new(&experiment.original(), &experiment.launch, Some(baseline.probe_iteration_limit))?;
        let compiled = probe.compile_or_unbound(gpu, &experiment.original(), &experiment.launch).await?;
        let contents = probe.extend_contents(experiment.initial.clone());
        let session = gpu.open_session(&probe.launch, &contents, experiment.limits.max_seconds).await?;
        Ok(DevicePlayer { gpu: gpu.clone(), probe, session, compiled })
    }

    /// `None` if a loop reached the probe's limit, which leaves the session's contents meaningless.
    async fn advance(&self) -> Result<Option<Contents>> {
        let mut results = self.session.run_without_restore(&self.compiled).await?;
        Ok(self.probe.take_exhausted_loop(&mut results).is_none().then_some(results))
    }
}

impl Player {
    #[cfg_attr(not(feature = "gpu"), expect(unused_variables))]
    pub async fn new(device: &Device, experiment: &Experiment, program: &Program<'_>) -> Result<Player> {
        let launch = Launch { dispatches: program.dispatches.clone(), ..experiment.launch.clone() };
        let experiment = Experiment {
            module: program.module.clone(),
            language: Language::Ir,
            ..experiment.with_launch(launch, experiment.initial.clone())
        };
        #[cfg(feature = "gpu")]
        let device = match device {
            Device::Cpu { .. } => None,
            Device::Gpu(gpu) | Device::Both(gpu) => match DevicePlayer::new(gpu, &experiment).await {
                Err(ScreeningError::Unsupported(_)) if matches!(device, Device::Both(_)) => None,
                player => Some(player?),
            },
        };
        Ok(Player {
            experiment,
            #[cfg(feature = "gpu")]
            device,
        })
    }

    /// Runs the launch once more, and gives the contents after it.
    pub async fn advance(&mut self) -> Result<Contents> {
        #[cfg(feature = "gpu")]
        if let Some(device) = &mut self.device {
            let mut results = device.advance().await?;
            if results.is_none() {
                *device = DevicePlayer::new(&device.gpu, &self.experiment).await?;
                results = device.advance().await?;
            }
            self.experiment.initial =
                results.ok_or_else(|| crate::Error::input("a loop of this launch may be endless"))?;
            return Ok(self.experiment.initial.clone());
        }
        self.experiment.initial =
            self.experiment.interpret(&self.experiment.original(), Config::default(), &mut |_| {})?.0;
        Ok(self.experiment.initial.clone())
    }
}
