//! The one gate that every tool call passes.

use parking_lot::Mutex;
use std::path::PathBuf;

/// What a call would do, declared before it runs. Paths are real ones.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Read(PathBuf),
    Write(PathBuf),
    Delete(PathBuf),
    Execute(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Default,
    Normal,
    Plan,
    Yolo,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Default, Self::Normal, Self::Plan, Self::Yolo];

    pub fn parse(name: &str) -> Option<Self> {
        let name = if name == "auto-accept" { "default" } else { name };
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Default | Self::Normal => "Every change and command asks",
            Self::Plan => "Reading only; changes are refused",
            Self::Yolo => "Everything runs unasked",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Normal => "normal",
            Self::Plan => "plan",
            Self::Yolo => "yolo",
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Allow,
    Ask { reason: String, rules: Vec<String> },
    Deny(String),
}

pub struct Gate {
    mode: Mutex<Mode>,
}

impl Gate {
    pub fn new(mode: Mode) -> Self {
        Self { mode: Mutex::new(mode) }
    }

    pub fn mode(&self) -> Mode {
        *self.mode.lock()
    }

    pub fn set_mode(&self, mode: Mode) {
        *self.mode.lock() = mode;
    }

    pub fn judge(&self, effects: &[Effect]) -> Verdict {
        match self.mode() {
            _ if effects.iter().all(|effect| matches!(effect, Effect::Read(_))) => Verdict::Allow,
            Mode::Yolo => Verdict::Allow,
            Mode::Plan => Verdict::Deny("Plan mode allows reading only.".into()),
            Mode::Default | Mode::Normal => {
                Verdict::Ask { reason: "Changes and commands need approval.".into(), rules: Vec::new() }
            }
        }
    }
}
