//! Why the runtime will not create or start a container.

use super::container::Container;
use super::explanation::{Explanation, Support};
use super::inputs::{File, Inputs, Setting};
use super::join::{access, accidents, paths};
use super::{between, created, image, memory, missing};
use crate::diagnose::cause::{Cause, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::contains_any;
use crate::finding::FindingId;
use crate::k8s::objects::Event;

/// For a container that is waiting, with a reason other than its image.
pub(super) fn of_container<'i>(
    context: &'i RuleContext<'i>,
    container: &Container<'i>,
) -> Vec<Cause> {
    let reason = container.waiting_reason();
    let message = container
        .state()
        .waiting()
        .map_or("", |state| state.message());
    if let Some(causes) = missing::reference(context, container.pod, message) {
        return causes;
    }
    if message.contains("failed to sync") && !context.is_overdue(created(container.pod), 30) {
        return Vec::new();
    }
    if reason == "PostStartHookError" {
        return Vec::from_iter(failed_hook(context, container));
    }

    let message = if message.is_empty() { reason } else { message };
    let refusal = Refusal {
        context,
        container,
        message,
        is_fresh: true,
    };
    vec![refusal.explain()]
}

/// For a run that has ended with the runtime's `message`.
pub(super) fn cannot_start<'i>(
    context: &'i RuleContext<'i>,
    container: &Container<'i>,
    message: &str,
) -> Cause {
    let finished = container.last_run().and_then(|run| run.finished_at());
    let refusal = Refusal {
        context,
        container,
        message,
        is_fresh: context.is_fresh(finished) && container.running_since().is_none(),
    };
    refusal.explain()
}

/// The runtime's refusal of a container.
struct Refusal<'r, 'i> {
    context: &'i RuleContext<'i>,
    container: &'r Container<'i>,
    message: &'r str,
    /// It was refused during this wait.
    is_fresh: bool,
}

impl Refusal<'_, '_> {
    fn explain(&self) -> Cause {
        #[rustfmt::skip]
        const EXEC: &[&str] =
            &["exec: ", "exec /", "exec ./", "executable file", "exec container process", "exec user process"];

        let cause = if self.says(&["exec format error"]) {
            self.wrong_format()
        } else if self.says(&["oom-killed", "memory limit too low"]) {
            memory::killed(self.container)
        } else if self.says(&["runasnonroot", "non-root policy"]) {
            self.would_be_root()
        } else if self.says(EXEC) && self.says(&["permission denied"]) {
            self.not_executable()
        } else if self.says(EXEC) && self.says(&["no such file", "not found", "is a directory"]) {
            self.not_found()
        } else if self.says(&["no command specified"]) {
            let image = self.container.written().image();
            let why = format!("image {image} has no entrypoint, and the container has no command");
            self.because(&why)
                .certain_if(self.is_fresh)
                .fix("Set the container's command.")
        } else {
            self.in_its_own_words()
        };
        cause.quoting("runtime", self.gist())
    }

    fn says(&self, phrases: &[&str]) -> bool {
        contains_any(&self.message.to_lowercase(), phrases)
    }

    /// The message without the layers that passed it on.
    fn gist(&self) -> &str {
        const LEAD_INS: [&str; 4] = [
            "unable to start container process: ",
            "container process caused: ",
            "runc create failed: ",
            "desc = ",
        ];
        let inner = LEAD_INS
            .into_iter()
            .find_map(|mark| self.message.split_once(mark));
        let gist = inner
            .map_or(self.message, |(_, rest)| rest)
            .trim_end_matches(": unknown");
        gist.split(" (pod: ").next().unwrap_or(gist)
    }

    fn program(&self) -> &str {
        between(self.message, "exec: \"", "\"")
            .or(between(self.message, "`", "`"))
            .or(between(self.message, "exec ", ":"))
            .or(self.container.written().command().next())
            .unwrap_or("its program")
    }

    /// What lies in a volume may yet be put there.
    fn is_hopeless(&self) -> bool {
        self.is_fresh
            && self
                .container
                .written()
                .mount_holding(self.program())
                .is_none()
    }

    fn because(&self, why: &str) -> Cause {
        Cause::new(
            FindingId::CannotStart,
            format!("{} cannot start: {why}.", self.container.title()),
        )
    }

    /// Lets what the mounts tell replace the plain reading.
    fn explained(&self, cause: Cause, explanation: Option<Explanation>) -> Cause {
        match explanation {
            Some(explanation) => {
                explanation.onto(cause, &format!("{} cannot start", self.container.title()))
            }
            None => cause,
        }
    }

    fn wrong_format(&self) -> Cause {
        let program = self.program();
        let inputs = Inputs::of(self.context, self.container);
        if let Some(file) = inputs.file_at(program).filter(|file| !file.text.is_empty()) {
            let fix = format!(
                "Make #!/bin/sh, or its own interpreter, the very first line of {} in {}.",
                file.key,
                self.context.placed(&file.holder)
            );
            return self
                .because(&format!(
                    "the script {program} does not begin with a #! line"
                ))
                .fix(fix)
                .confirmed();
        }

        let how = "holds a program that this node cannot run (exec format error)";
        image::wrong_architecture(self.context, self.container, how)
            .or_also(format!("If {program} is a script, it lacks its #! line."))
            .certain_if(self.is_hopeless())
    }

    fn would_be_root(&self) -> Cause {
        let why = match between(self.message, "non-numeric user (", ")") {
            Some(user) => {
                format!("runAsNonRoot is set, and the image's user {user} is a name, not a number")
            }
            None => "runAsNonRoot is set, and it would run as root".to_owned(),
        };
        self.because(&why)
            .certain_if(self.is_fresh)
            .fix("Set securityContext.runAsUser to a number other than 0, or use an image that runs as such a user.")
    }

    fn not_executable(&self) -> Cause {
        let program = self.program();
        let cause = self
            .because(&format!("{program} is not executable"))
            .certain_if(self.is_hopeless())
            .fix("Correct the command, or make the file executable for the container's user.");

        let inputs = Inputs::of(self.context, self.container);
        let mount = self.container.written().mount_holding(program);
        self.explained(
            cause,
            mount.and_then(|mount| access::unreadable_config(&inputs, mount, program)),
        )
    }

    fn not_found(&self) -> Cause {
        let program = self.program();
        let fix = if !self.says(&["stat ", "$path", "executable file", "is a directory"]) {
            "If the file is there, what it needs is not: its #! interpreter (look for Windows line endings), or the C library it was linked with."
        } else if program.contains(' ') {
            "Give the program and each argument as separate items of command."
        } else if program.starts_with('-') {
            "Flags belong in args, not in command."
        } else {
            "Correct the container's command, or use an image that holds this program."
        };
        let image = self.container.written().image();
        let cause = self
            .because(&format!(
                "the program {program} is not found in image {image}"
            ))
            .certain_if(self.is_hopeless())
            .fix(fix);

        let inputs = Inputs::of(self.context, self.container);
        let explanation = match inputs.file_at(program) {
            Some(script) => missing_interpreter(&inputs, script),
            None if program.starts_with('/') && !program.contains(' ') => {
                paths::of_missing_path(&inputs, program)
            }
            None => None,
        };
        self.explained(cause, explanation)
    }

    fn in_its_own_words(&self) -> Cause {
        #[rustfmt::skip]
        const AS_WRITTEN: &[&str] = &[
            "not a directory", "unable to find user", "no users found", "invalid capability",
            "unknown capability", "chdir to cwd",
        ];
        let fix = if self.says(&["mount"]) {
            "Check the container's volumeMounts: a file cannot be mounted on a folder, nor a folder on a file, and a subPath must exist."
        } else if self.says(&[
            "seccomp",
            "apparmor",
            "selinux",
            "capabilit",
            "sysctl",
            "user",
        ]) {
            "Correct the securityContext, or prepare the node for it."
        } else {
            "Correct what the message names, in the container or on its node."
        };
        let sentence = format!(
            "{} cannot start: {}",
            self.container.title(),
            summary(self.gist())
        );
        let cause = Cause::new(FindingId::CannotStart, sentence)
            .certain_if(self.is_fresh && self.says(AS_WRITTEN))
            .fix(fix);
        self.explained(cause, self.wrong_sub_path())
    }

    /// Such a `subPath` makes a folder, which cannot be mounted on a file of the image.
    fn wrong_sub_path(&self) -> Option<Explanation> {
        if !self.says(&["not a directory"]) {
            return None;
        }
        let mut mounts = self.container.written().volume_mounts();
        let mount = mounts.find(|mount| self.message.contains(&format!("\"{}\"", mount.path())))?;
        paths::wrong_sub_path(&Inputs::of(self.context, self.container), mount)
    }
}

/// The script is there, so what the kernel cannot find is the program on its first line.
fn missing_interpreter(inputs: &Inputs<'_>, script: &File) -> Option<Explanation> {
    let first = script.text.split('\n').next()?.strip_prefix("#!")?;
    if first.ends_with('\r') {
        return Some(accidents::windows_endings(inputs, script));
    }

    let interpreter = summary(first.split_whitespace().next()?);
    let place = inputs.describe(Setting::Line(script, 1));
    let fix = format!("Name an interpreter that the image has, such as /bin/sh, in {place}.");
    let reason = format!(
        "{} asks for {interpreter}, which the image lacks",
        script.key
    );
    Some(Explanation::new(Support::Confirmed, fix).because(reason))
}

pub(super) fn failed_hook(context: &RuleContext<'_>, container: &Container<'_>) -> Option<Cause> {
    let hook = container.written().post_start_hook()?;
    let mut events = container.warnings(context).into_iter().map(Event);
    let has_event = events.any(|event| event.reason() == "FailedPostStartHook");
    if !has_event && container.waiting_reason() != "PostStartHookError" {
        return None;
    }

    let sentence = format!(
        "{} is killed because its postStart hook fails.",
        container.title()
    );
    let fix = "Correct or remove lifecycle.postStart. It runs at the same moment as the program, not after it is up.";
    Some(
        Cause::new(FindingId::HookFailed, sentence)
            .quoting("hook", &hook)
            .fix(fix),
    )
}
