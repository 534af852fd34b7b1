//! Runs that are killed, and runs that meet each other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::campaign::side_by_side;
use super::sample::Sample;
use crate::support::*;

const KILLS: u64 = 24;

/// Lets `writes` writes through. The next meets `fate`, and nothing is answered after it.
fn cut_off(proxy: &Proxy, writes: usize, fate: Fault) -> impl Fn() -> bool + use<> {
    let seen = Arc::new(AtomicUsize::new(0));
    let counted = seen.clone();
    proxy.inject(move |request| {
        match counted.fetch_add(request.is_write().into(), Ordering::SeqCst) {
            before if before > writes => Some(Fault::Stall),
            before if before == writes && request.is_write() => Some(fate),
            _ => None,
        }
    });
    move || seen.load(Ordering::SeqCst) > writes
}

/// The commands that get killed: a first install, an upgrade, or an uninstall.
fn prepare(sample: &Sample, kind: u64) -> String {
    if kind > 0 {
        sample.shell.run(sample.install(1, "web")).success();
    }
    match kind {
        0 => sample.install(1, "web"),
        1 => sample.install(2, "web"),
        _ => sample.uninstall(),
    }
}

#[test]
fn after_a_kill_at_any_point_the_next_run_converges_and_a_purge_leaves_nothing() {
    let writes_in_a_whole_run = [0, 1, 2].map(|kind| {
        let (sample, proxy) = (
            Sample::new(shared(), unique("whole")),
            Proxy::start(shared()),
        );
        sample
            .shell
            .env("KUBECONFIG", proxy.kubeconfig())
            .run(prepare(&sample, kind))
            .success();
        proxy
            .requests()
            .iter()
            .filter(|request| request.is_write())
            .count()
    });
    let killed = AtomicUsize::new(0);
    side_by_side(3, 0..KILLS, |seed| {
        let (mut random, kind) = (fastrand::Rng::with_seed(seed), seed % 3);
        let (sample, proxy) = (
            Sample::new(shared(), format!("killed-{seed}")),
            Proxy::start(shared()),
        );
        let fate = if random.bool() {
            Fault::LostReply
        } else {
            Fault::Stall
        };
        let is_cut_off = cut_off(
            &proxy,
            random.usize(..writes_in_a_whole_run[kind as usize]),
            fate,
        );
        let mut victim = sample
            .shell
            .env("KUBECONFIG", proxy.kubeconfig())
            .spawn(prepare(&sample, kind));
        until("the point of the kill", || {
            is_cut_off() || !victim.is_running()
        });
        victim.signal(Signal::KILL);
        killed.fetch_add(
            (victim.wait().code == -Signal::KILL.as_raw()).into(),
            Ordering::Relaxed,
        );

        // Going on to the other version shows whether the record knew of all that the killed run made.
        let version = random.u8(1..=2);
        sample.shell.run(sample.install(version, "web")).success();
        sample.assert_at(version);
        sample.shell.run(sample.uninstall()).success();
        sample.assert_gone();
    });
    assert!(killed.into_inner() >= 20);
}

#[test]
fn a_second_run_names_the_holder_of_the_lock_and_writes_nothing_meanwhile() {
    let (sample, proxy, image) = (
        Sample::new(shared(), unique("locked")),
        Proxy::start(shared()),
        unique("never-ready"),
    );
    let mut first = sample.shell.spawn(sample.install(1, &image));
    until("the first run to apply", || {
        !first.is_running() || shared().exists("Deployment", &sample.name, "web")
    });

    let mut second = sample
        .shell
        .env("KUBECONFIG", proxy.kubeconfig())
        .spawn(sample.install(2, "web"));
    second.wait_for_output(&first.id().to_string());
    let is_applied =
        |request: &Exchange| request.is_write() && !request.path.contains("hubwright.");
    assert!(
        !proxy.requests().iter().any(is_applied),
        "{}",
        second.output()
    );
    assert_eq!(
        shared().get("ConfigMap", &sample.name, "settings")["data"]["value"],
        "1"
    );

    assert!(second.is_running(), "{}", second.output());
    shared().script_image(&image, Behaviour::Healthy);
    first.wait().success();
    second.wait().success();
    sample.assert_at(2);
}

#[test]
fn runs_that_start_together_leave_one_whole_version() {
    let sample = Sample::new(shared(), unique("race"));
    let runs = [1, 2, 1, 2]
        .map(|version| sample.install(version, "web"))
        .map(|arguments| sample.shell.spawn(arguments));
    for run in runs {
        run.wait().success();
    }
    let settings = shared().get("ConfigMap", &sample.name, "settings");
    sample.assert_at(settings["data"]["value"].as_str().unwrap().parse().unwrap());
}
