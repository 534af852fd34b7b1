//! The fault campaign: seeded runs through a proxy that spoils three requests in ten.
//!
//! A run mostly sleeps, waiting out stalls, so many go side by side.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, RwLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::scenarios::{self, Scenario};
use crate::support::*;

const FAULTY_SHARE: f64 = 0.3;
/// After its deadline a run may still diagnose and release its lock.
const LAST_WORDS: Duration = Duration::from_secs(20);
const SCENARIOS: [Scenario; 6] = [
    Scenario::Install,
    Scenario::Upgrade,
    Scenario::Rollback,
    Scenario::Uninstall,
    Scenario::MissingImage,
    Scenario::NeverReady,
];

#[test]
fn a_stack_ends_in_the_right_state_under_faults() {
    let (campaign, site) = (Campaign::default(), Site::new(shared()));
    let quick = SCENARIOS
        .into_iter()
        .filter(|scenario| !matches!(scenario, Scenario::NeverReady));
    side_by_side(5, quick.zip(1..), |(scenario, seed)| {
        scenario.play(&campaign, &site, seed)
    });
    campaign.conclude(5);
}

#[test]
fn ocm_ends_in_the_right_state_under_faults() {
    let campaign = Campaign::default();
    scenarios::ocm(&campaign, &Site::new(&Cluster::start()), 1);
    campaign.conclude(3);
}

#[test]
#[ignore = "takes many minutes; run it with `cargo campaign`"]
fn two_hundred_runs() {
    let first: u64 =
        std::env::var("CAMPAIGN_SEED").map_or(1000, |seed| seed.parse().expect("a number"));
    let campaign = Campaign::default();
    let with_restarts = |work: &dyn Fn(&Site)| {
        let cluster = Cluster::start();
        let site = Site::new(&cluster);
        let (running, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let (site, campaign) = (&site, &campaign);
            scope.spawn(move || site.restart_until(&ended, campaign));
            work(site);
            drop(running);
        });
    };
    thread::scope(|scope| {
        let hubs = (0..10).map(|hub| first + 170 + 3 * hub);
        scope.spawn(|| {
            side_by_side(3, hubs, |seed| {
                with_restarts(&|site| scenarios::ocm(&campaign, site, seed))
            })
        });
        let runs = || SCENARIOS.into_iter().cycle().zip(first..).take(170);
        with_restarts(&|site| {
            side_by_side(34, runs(), |(scenario, seed)| {
                scenario.play(&campaign, site, seed)
            })
        });
    });
    campaign.conclude(200);
}

pub fn side_by_side<T>(
    width: usize,
    jobs: impl Iterator<Item = T> + Send,
    work: impl Fn(T) + Sync,
) {
    let jobs = Mutex::new(jobs);
    let next = || jobs.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..width {
            scope.spawn(|| std::iter::from_fn(next).for_each(&work));
        }
    });
}

/// A cluster whose API server may be restarted at any time but while a test itself needs it.
pub struct Site<'a> {
    pub cluster: &'a Cluster,
    needed: RwLock<()>,
}

impl<'a> Site<'a> {
    fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            needed: RwLock::default(),
        }
    }

    pub fn while_up<T>(&self, work: impl FnOnce() -> T) -> T {
        let _needed = self.needed.read().unwrap();
        work()
    }

    fn restart_until(&self, ended: &mpsc::Receiver<()>, campaign: &Campaign) {
        let pause = || Duration::from_secs(fastrand::u64(30..90));
        while ended.recv_timeout(pause()) == Err(mpsc::RecvTimeoutError::Timeout) {
            let _down = self.needed.write().unwrap();
            self.cluster.stop_api();
            thread::sleep(Duration::from_secs(3));
            self.cluster.start_api();
            campaign.tally.lock().unwrap().restarts += 1;
        }
    }
}

#[derive(Default)]
pub struct Campaign {
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    right: BTreeMap<String, usize>,
    wrong: Vec<String>,
    requests: usize,
    faults: BTreeMap<Fault, usize>,
    restarts: usize,
    durations: Vec<Duration>,
    longest_overrun: Duration,
}

impl Campaign {
    /// Counts one run as right, or as wrong if it panics.
    pub fn judge(&self, label: &str, seed: u64, run: impl FnOnce()) {
        let verdict = catch_unwind(AssertUnwindSafe(run));
        let mut tally = self.tally.lock().unwrap();
        match verdict {
            Ok(()) => *tally.right.entry(label.into()).or_default() += 1,
            Err(_) => {
                println!("The run above was {label} with seed {seed}.");
                tally.wrong.push(format!("{label} with seed {seed}"));
            }
        }
    }

    /// Runs one command through a new proxy. `arguments` is given the proxy's URL.
    pub fn run(
        &self,
        site: &Site,
        shell: &Shell,
        seed: u64,
        timeout: Duration,
        arguments: impl FnOnce(&str) -> String,
    ) -> Outcome {
        let proxy = Proxy::start(site.cluster);
        proxy.inject_at_random(seed, FAULTY_SHARE);
        let arguments = format!("{} --timeout {}", arguments(proxy.url()), timeout.as_secs());
        // A cluster that was never reached rightly fails at once, so no restart begins before first contact.
        let (running, began) = site.while_up(|| {
            let (mut running, began) = (
                shell.env("KUBECONFIG", proxy.kubeconfig()).spawn(arguments),
                Instant::now(),
            );
            until("first contact", || {
                !running.is_running()
                    || proxy
                        .requests()
                        .iter()
                        .any(|request| request.path != "/version")
            });
            (running, began)
        });
        let (outcome, took) = (running.wait(), began.elapsed());
        let mut tally = self.tally.lock().unwrap();
        for request in proxy.requests() {
            tally.requests += 1;
            request
                .fault
                .into_iter()
                .for_each(|fault| *tally.faults.entry(fault).or_default() += 1);
        }
        tally.durations.push(took);
        tally.longest_overrun = tally.longest_overrun.max(took.saturating_sub(timeout));
        drop(tally);
        assert!(took < timeout + LAST_WORDS, "ran for {took:?}\n{outcome}");
        outcome
    }

    fn conclude(self, runs: usize) {
        let Tally {
            right,
            wrong,
            requests,
            faults,
            restarts,
            mut durations,
            longest_overrun,
        } = self.tally.into_inner().unwrap();
        let (right_runs, faulty): (usize, usize) = (right.values().sum(), faults.values().sum());
        durations.sort();
        println!("{right_runs} of {runs} runs right: {right:?}");
        println!("{faulty} of {requests} requests spoiled: {faults:?}");
        println!("{restarts} API server restarts");
        if let (Some(median), Some(longest)) =
            (durations.get(durations.len() / 2), durations.last())
        {
            println!(
                "median run {median:.0?}, longest {longest:.0?}, most time past a deadline {longest_overrun:.1?}"
            );
        }
        assert!(right_runs == runs && faulty > 0, "wrong: {wrong:#?}");
    }
}
