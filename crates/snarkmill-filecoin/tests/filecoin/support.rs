use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use snarkmill_devkit::SampleOptions;
use snarkmill_filecoin::{Request, Statement};

pub(crate) fn sample(circuit: &str) -> Request {
    snarkmill_devkit::sample(circuit.parse().unwrap(), &SampleOptions::default()).unwrap()
}

/// The JSON inside a PoRep request's envelope.
pub(crate) fn c1_of(request: &Request) -> Vec<u8> {
    let envelope: Value = serde_json::from_slice(&request.vanilla_proof).unwrap();
    STANDARD.decode(envelope["Phase1Out"].as_str().unwrap()).unwrap()
}

pub(crate) fn with_c1(request: &Request, c1: &[u8]) -> Request {
    let envelope = json!({"SectorNum": request.sector_number, "Phase1Out": STANDARD.encode(c1), "SectorSize": request.sector_size});
    Request { vanilla_proof: envelope.to_string().into(), ..request.clone() }
}

/// The message that a request is refused with, which has to blame the request.
#[track_caller]
pub(crate) fn refusal(request: &Request) -> String {
    let error = Statement::new(request).unwrap_err();
    assert!(error.is_bad_request() && error.to_string().ends_with("a retry cannot help"), "{error}");
    error.to_string()
}

#[track_caller]
pub(crate) fn assert_says(message: impl ToString, expected: &str) {
    let message = message.to_string();
    assert!(message.contains(expected), "{message:?} does not say {expected:?}");
}
