use snarkmill_service::{ByteSize, LogFormat, host_memory};

use super::*;

/// Every key that cuzk knows.
const CUZK: &str = r#"
[daemon]
listen = "127.0.0.1:9820"
status_listen = "127.0.0.1:9821"
[srs]
param_cache = "/keys"
preload = ["porep-32g"]
[memory]
total_budget = "100GiB"
safety_margin = "5GiB"
eviction_min_idle = "5m"
pinned_budget = "50GiB"
working_memory_budget = "80GiB"
[gpus]
devices = [0, 2]
gpu_threads = 8
gpu_workers_per_device = 3
[synthesis]
threads = 12
partition_workers = 10
[scheduler]
max_batch_size = 1
max_batch_wait_ms = 10000
sort_by_type = true
[pipeline]
enabled = true
synthesis_lookahead = 1
synthesis_concurrency = 1
max_parallel_synthesis = 18
slot_size = 0
max_gpu_queue_depth = 0
[logging]
level = "debug"
format = "json"
"#;

fn parse(text: &str) -> Config {
    Config::parse(text).unwrap()
}

#[test]
fn each_cuzk_key_takes_effect_or_is_named() {
    let Config { server, keys, engine, log, without_effect } = parse(CUZK);
    assert_eq!(server.listen.unwrap().to_string(), "127.0.0.1:9820");
    assert_eq!(server.http.unwrap(), "127.0.0.1:9821");
    assert_eq!(server.preload, ["porep-32g".parse().unwrap()]);
    assert_eq!(keys.params.unwrap(), Path::new("/keys"));
    assert_eq!(engine.memory, Some(ByteSize::gib(100)));
    assert_eq!(engine.device, Some("cuda:0,2".parse().unwrap()));
    let counts = [engine.finalizer_threads, engine.workers_per_device, engine.threads];
    assert_eq!(counts.map(|count| count.unwrap().get()), [8, 3, 12]);
    assert_eq!((log.level.unwrap().as_str(), log.format), ("debug", Some(LogFormat::Json)));
    assert_eq!(11 + without_effect.len(), CUZK.matches(" = ").count());
    assert!(without_effect.contains(&"pipeline.slot_size") && without_effect.contains(&"memory.safety_margin"));
}

#[test]
fn only_a_cuzk_file_keeps_cuzks_socket_and_key_directory() {
    for text in ["", "[gpus]\ndevices = []\ngpu_threads = 0", "[logging]\n[keys]\ncache = '/cache'"] {
        let config = parse(text);
        assert_eq!(config.server.listen.unwrap().to_string(), "unix:///run/curio/cuzk.sock");
        assert_eq!(config.keys.params.unwrap(), Path::new("/data/zk/params"));
        assert!(config.engine.device.is_none() && config.engine.finalizer_threads.is_none());
    }
    let config = parse("[engine]\nthreads = 1");
    assert!(config.server.listen.is_none() && config.keys.params.is_none());
}

#[test]
fn an_automatic_budget_is_all_memory_less_the_margin() {
    let config = parse("[memory]\ntotal_budget = 'auto'\nsafety_margin = '1MiB'");
    assert_eq!(config.engine.memory, Some(ByteSize(host_memory() - (1 << 20))));
    assert!(config.without_effect.is_empty());
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}{}", CUZK.replace('\n', "\r\n"));
    assert_eq!(format!("{:?}", parse(&saved)), format!("{:?}", parse(CUZK)));
}

#[test]
fn mistakes_are_named() {
    for (text, named) in [
        ("[engine]\nthreds = 4", "threds"),
        ("[gpus]\ndevice = [0]", "device"),
        ("[sever]", "sever"),
        ("[memory]\ntotal_budget = '100 gigs'", "gigs"),
        ("[memory]\nsafety_margin = '1000PiB'", "leaves nothing"),
        ("[engine]\nvram = '1,5GiB'", "1,5GiB"),
        ("[server]\nsocket_mode = 660", "expected a string"),
        ("[server]\nallow = ['10.0.0/8']", "10.0.0/8"),
        ("[server]\npreload = ['porep-16g']", "porep-16g"),
        ("[engine]\nthreads = 4\n[synthesis]\nthreads = 2", "synthesis.threads and engine.threads"),
    ] {
        let error = Config::parse(text).unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
}
