//! What a call takes, and what it refuses.

use alongside::ErrorKind::{InvalidArgument, InvalidResult};
use alongside::{Bytes, Tensor, Value, per_device};
use serde_json::{Value as Json, json};
use testkit::Rig;

use crate::expect::{error, refusal};
use crate::samples::{Batch, D0, counter, function, probe, ramp, vector};

#[test]
fn a_plain_argument_or_a_tensor_goes_whole_to_every_device() {
    let rig = Rig::new(2);
    let totals: Vec<i32> = counter(&rig, 1).on(rig.devices()).call("add", (2,)).wait().unwrap();
    assert_eq!(totals, [3, 3]);
    let place_of = function(&rig, "place-of").on(rig.devices());
    let places: Vec<Json> = place_of.call((ramp(&[4, 3]),)).wait().unwrap();
    assert_eq!([&places[0]["shape"], &places[1]["shape"]], [&json!([4, 3]); 2]);
}

#[test]
fn per_device_gives_each_device_its_own_value_in_the_calls_order() {
    let rig = Rig::new(3);
    let object = counter(&rig, per_device([100, 200, 300])).on(rig.pick(&[2, 0, 1]));
    let totals: Vec<i32> = object.call("add", (per_device([1, 2, 3]),)).wait().unwrap();
    assert_eq!(totals, [101, 202, 303]);
    assert_eq!(object.on(D0).call::<i32>("add", (0,)).wait().unwrap(), 202);
    refusal(object.call("add", (per_device([1, 2]),)), &["`amount`", "2 devices", "[2, 0, 1]"]);
    refusal(object.call("add", (per_device([0, 0, 1_i64 << 40]),)), &["`amount`", "index 2"]);
    refusal(object.call("add", (per_device([per_device([1])]),)), &["inside another"]);
}

#[test]
fn tensors_arrays_and_per_device_values_can_lie_anywhere_inside_an_argument() {
    let rig = Rig::new(2);
    let parts = vec![
        Value::Array(rig.put(vector(&[1.0, 2.0]), rig.devices()).unwrap()),
        Value::Tensor(vector(&[10.0, 20.0])),
        Value::PerDevice([100.0, 200.0].map(|it| Value::Tensor(vector(&[it]))).into()),
    ];
    let batch = Batch { name: "mixed", parts, extra: Some(Tensor::scalar(1000_i64)) };
    let sums: Vec<f64> = function(&rig, "sum-all").call((batch,)).wait().unwrap();
    assert_eq!(sums, [1131.0, 1232.0]);
}

#[test]
fn per_device_can_be_one_number_of_a_list() {
    let rig = Rig::new(2);
    let echo = function(&rig, "echo-floats").on(rig.devices());
    let floats: Vec<Vec<f32>> = echo.call(((0.5, per_device([1, 2])),)).wait().unwrap();
    assert_eq!(floats, [[0.5, 1.0], [0.5, 2.0]]);
    let echo = function(&rig, "echo-bytes").on(rig.devices());
    let bytes = vec![per_device([1, 2]), per_device([3, 4])];
    assert_eq!(echo.call::<Vec<Vec<u8>>>((bytes,)).wait().unwrap(), [[1, 3], [2, 4]]);
    refusal(echo.call(([per_device([1, 256])],)), &["`bytes[0]`", "index 1", "256"]);
    refusal(echo.call(([per_device([1])],)), &["`bytes`", "1 device,", "2 devices"]);
    refusal(echo.call(([per_device(0..2), per_device(0..3)],)), &["`bytes`", "2 and another 3"]);
}

#[test]
fn the_items_of_a_list_of_bytes_read_as_other_integers_do() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Token(u8);

    let rig = Rig::new(1);
    let echo = function(&rig, "echo-bytes").on(D0);
    assert_eq!(echo.call::<Vec<Token>>(([7],)).wait().unwrap(), [Token(7)]);
    assert_eq!(echo.call::<Vec<Value>>(([7],)).wait().unwrap(), [Value::Int(7)]);
    error(echo.call::<Vec<i8>>(([200],)).wait(), InvalidResult, &["200", "i8"]);
}

/// A value of the probe's `everything`, in the form that results take as JSON.
fn everything() -> Json {
    json!({
        "flag": true, "letter": "ß", "unsigned": [255, 65535, u32::MAX, u64::MAX],
        "signed": [-128, -32768, i32::MIN, i64::MIN], "floats": [0.5, 1e300], "text": "größe",
        "bytes": [0, 255], "grid": [[1, -2], []], "maybe": 3, "outcome": "ok", "bare": "err",
        "color": "dark-blue", "figures": ["point"], "facts": {"id": 1, "index": 2, "count": 3},
        "type": 4, "conv-2d": 5,
    })
}

/// The same as a [`Value`], with one field replaced.
fn everything_with(field: &str, value: Value) -> Value {
    fn convert(json: &Json) -> Value {
        match json {
            Json::Null => Value::Unit,
            Json::Bool(it) => Value::Bool(*it),
            Json::Number(it) => it.as_i128().map_or(Value::F64(it.as_f64().unwrap()), Value::Int),
            Json::String(it) => Value::String(it.clone()),
            Json::Array(items) => Value::List(items.iter().map(convert).collect()),
            Json::Object(it) => {
                Value::Record(it.iter().map(|(name, it)| (name.clone(), convert(it))).collect())
            }
        }
    }
    let Value::Record(mut fields) = convert(&everything()) else { unreachable!() };
    fields.retain(|(name, _)| name != field && name != "outcome");
    fields.extend([(field.into(), value), ("outcome".into(), case("ok", Value::Int(7)))]);
    Value::Record(fields)
}

fn case(name: &str, payload: Value) -> Value {
    Value::Case(name.into(), payload.into())
}

#[test]
fn a_dynamic_value_passes_through_a_guest_and_can_be_passed_again() {
    let rig = Rig::new(1);
    let echo = function(&rig, "echo").on(D0);
    let segment = case("segment", Value::Tuple(vec![Value::Int(1), Value::Int(-1)]));
    let sent = everything_with("figures", Value::List(vec![segment]));
    let once: Value = echo.call((sent,)).wait().unwrap();
    let mut expected = everything();
    (expected["outcome"], expected["figures"]) = (json!({"ok": 7}), json!([{"segment": [1, -1]}]));
    assert_eq!(echo.call::<Json>((once,)).wait().unwrap(), expected);
}

#[test]
fn a_wrong_part_is_named_by_its_path() {
    let rig = Rig::new(1);
    let echo = function(&rig, "echo").on(D0);
    let (list, text) = (Value::List, |it: &str| Value::String(it.into()));
    for (field, value, parts) in [
        ("grid", list(vec![list(vec![Value::Int(0), text("x")])]), ["`value.grid[0][1]`", "s32"]),
        ("figures", list(vec![case("circle", text("x"))]), ["`value.figures[0].circle`", "f64"]),
        ("floats", list(vec![Value::F32(1.0)]), ["`value.floats`", "tuple<f32, f64>"]),
        ("letter", text("ab"), ["`value.letter`", "char"]),
        ("color", text("gren"), ["`value.color`", "did you mean `green`?"]),
        ("color", case("red", Value::Int(1)), ["`value.color.red`", "no payload"]),
        ("facts", Value::Record(vec![]), ["`value.facts`", "`id: u32` is missing"]),
        ("txet", text(""), ["`value`", "did you mean `text`?"]),
    ] {
        refusal(echo.call((everything_with(field, value),)), &parts);
    }
}

#[test]
fn lists_of_numbers_come_from_vectors_bytes_and_tensors() {
    let rig = Rig::new(1);
    let (join, echo) = (function(&rig, "join-bytes").on(D0), function(&rig, "echo-floats").on(D0));
    let joined: Bytes = join.call((Bytes::from_static(b"ab"), vec![99_u64])).wait().unwrap();
    assert_eq!(joined, &b"abc"[..]);
    assert_eq!(join.call::<Vec<u8>>(([0; 0], Bytes::new())).wait().unwrap(), b"");
    assert_eq!(echo.call::<Vec<f32>>((vec![1, 2],)).wait().unwrap(), [1.0, 2.0]);
    assert_eq!(echo.call::<Vec<f32>>((ramp(&[3]),)).wait().unwrap(), [0.0, 1.0, 2.0]);
    refusal(echo.call((ramp(&[1, 3]),)), &["`floats`", "list<f32>", "float32[1, 3]"]);
    refusal(
        function(&rig, "total").on(D0).call(([1.0],)),
        &["`x`", "pass a tensor, which goes whole", "`put`"],
    );
    refusal(join.call((vec![1, 256], [0])), &["`a[1]`", "256"]);
}

#[test]
fn arguments_can_be_given_by_name() {
    let rig = Rig::new(1);
    let narrow = function(&rig, "narrow").on(D0);
    assert_eq!(narrow.call::<(u8, f32)>(json!({"b": 0.5, "a": 2})).wait().unwrap(), (2, 0.5));
    refusal(narrow.call(json!({"a": 2})), &["narrow", "`b: f32` is missing"]);
    let add = counter(&rig, 0).on(D0).method("add").unwrap();
    refusal(add.call(json!({"amont": 1})), &["counter.add", "did you mean `amount`?"]);
}

#[test]
fn a_wrong_count_or_type_is_refused_before_any_guest_code_runs() {
    let rig = Rig::new(1);
    let object = probe(&rig, "a").on(D0);
    let error = refusal(object.call("push", ("x",)), &["probe.push", "`entry`", "u64", "\"x\""]);
    assert_eq!((error.class(), error.method()), (Some("probe"), Some("push")));
    refusal(object.call("push", (1, 2)), &["expected 1 argument", "got 2", "push(entry: u64)"]);
    refusal(object.call("push", 1), &["`(x,)`"]);
    refusal(object.call("push", (vec![1, 2],)), &["u64", "a list of 2 items"]);
    refusal(object.call("relay", (vec![1.0], 0, [9])), &["`x`", "tensor", "a list of 1 item"]);
    assert_eq!((rig.output(), rig.usage().unwrap().objects), (vec![], 0));
}

#[test]
fn a_misspelt_name_gets_the_nearest_match() {
    let rig = Rig::new(1);
    let guest = rig.guest("probe");
    refusal(probe(&rig, "a").on(D0).call("lable", ()), &["probe", "did you mean `label`?"]);
    error(guest.class("Kepper"), InvalidArgument, &["did you mean `keeper`?"]);
    error(guest.function("row_sum"), InvalidArgument, &["did you mean `row-sums`?"]);
    error(guest.function("push"), InvalidArgument, &["`probe.push` is a method"]);
    error(guest.function("Keeper"), InvalidArgument, &["`keeper` is a class"]);
    error(guest.class("row_sums"), InvalidArgument, &["`row-sums` is a function"]);
    error(guest.class("zzzzzz"), InvalidArgument, &["`probe`", "`keeper`"]);
}

#[test]
fn no_argument_is_narrowed_in_silence() {
    let rig = Rig::new(1);
    let narrow = function(&rig, "narrow").on(D0);
    assert_eq!(narrow.call::<(u8, f32)>((255_u64, 1 << 24)).wait().unwrap(), (255, 16_777_216.0));
    refusal(narrow.call((256, 0.0)), &["`a`", "u8", "0 to 255", "256"]);
    refusal(narrow.call((-1, 0.0)), &["`a`", "-1"]);
    refusal(narrow.call((1.5, 0.0)), &["`a`", "1.5"]);
    refusal(narrow.call((true, 0.0)), &["`a`", "true"]);
    refusal(narrow.call((0, 1e300)), &["`b`", "f32", "1e300"]);
    refusal(narrow.call((0, 1e-300)), &["`b`", "1e-300"]);
    refusal(narrow.call((0, (1 << 24) + 1)), &["`b`", "16777217"]);
}

#[test]
fn no_result_is_narrowed_in_silence() {
    let rig = Rig::new(1);
    let add = counter(&rig, (1 << 24) + 1).on(D0).method("add").unwrap();
    let narrowed = error(add.call::<u8>((0,)).wait(), InvalidResult, &["`u8`", "16777217"]);
    assert!(!narrowed.to_string().contains("help"), "a list would not help: {narrowed}");
    error(add.call::<f32>((0,)).wait(), InvalidResult, &["`f32`", "16777217"]);
}
