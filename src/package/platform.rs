//! Which of an image's platforms go into a package.

use std::fmt;

use serde::Deserialize;

/// One word of `--platform`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PlatformChoice {
    All,
    One(Built),
}

/// What an image is built for, as its index or its configuration says.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub(crate) struct Built {
    os: String,
    architecture: String,
    variant: String,
}

impl PlatformChoice {
    pub fn parse(word: &str) -> Result<Self, &'static str> {
        const FORM: &str = "write it as amd64, linux/arm64, linux/arm/v7 or all";
        let parts: Vec<&str> = word.split('/').collect();
        let is_plain = |part: &&str| {
            let is_letter = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'.');
            !part.is_empty() && part.bytes().all(is_letter)
        };
        let (os, architecture, variant) = match parts.as_slice() {
            _ if !parts.iter().all(is_plain) => return Err(FORM),
            ["all"] => return Ok(Self::All),
            [architecture] => ("linux", *architecture, ""),
            [os, architecture] => (*os, *architecture, ""),
            [os, architecture, variant] => (*os, *architecture, *variant),
            _ => return Err(FORM),
        };
        Ok(Self::One(Built {
            os: os.into(),
            architecture: usual_name(architecture).into(),
            variant: variant.into(),
        }))
    }

    /// An image that does not say what it is for is for all.
    pub(super) fn takes(&self, built: &Built) -> bool {
        let Self::One(wanted) = self else {
            return true;
        };
        let is_same = built.os() == wanted.os
            && usual_name(&built.architecture) == wanted.architecture
            && (wanted.variant.is_empty()
                || built.variant.is_empty()
                || built.variant == wanted.variant);
        is_same || !built.is_known()
    }
}

impl Built {
    /// False for an attestation, and for WebAssembly, which runs anywhere.
    pub(super) fn is_known(&self) -> bool {
        !matches!(self.architecture.as_str(), "" | "unknown" | "wasm")
    }

    fn os(&self) -> &str {
        if self.os.is_empty() {
            "linux"
        } else {
            &self.os
        }
    }
}

fn usual_name(architecture: &str) -> &str {
    match architecture {
        "x86_64" | "x86-64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

impl fmt::Display for Built {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let architecture = usual_name(&self.architecture);
        write!(out, "{:.20}/{architecture:.20}", self.os())?;
        if !self.variant.is_empty() {
            write!(out, "/{:.20}", self.variant)?;
        }
        Ok(())
    }
}

impl fmt::Display for PlatformChoice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => out.write_str("all"),
            Self::One(built) => built.fmt(out),
        }
    }
}
