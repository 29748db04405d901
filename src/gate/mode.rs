//! What runs unasked.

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
        Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Normal => "normal",
            Self::Plan => "plan",
            Self::Yolo => "yolo",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Default => "What is confined and can be undone runs unasked",
            Self::Normal => "Every change and command asks",
            Self::Plan => "Reading only; changes and commands are refused",
            Self::Yolo => "Everything runs unasked, with no sandbox",
        }
    }
}
