//! Every case of all that travels. The recordings pin these, so add to them and change none.

use std::sync::Arc;
use std::time::Duration;

use alongside_arrays::{
    AxisType, DType, Device, DeviceList, MemoryKind, Mesh, Shape, Sharding, Spec, Tensor, partition,
};
use alongside_protocol::*;

const D0: Device = Device::new(0);
const D1: Device = Device::new(300);

pub(crate) const DTYPES: [DType; 17] = {
    use DType::*;
    [
        Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, BFloat16, Float32,
        Float64, Complex64, Complex128, String, Bytes,
    ]
};
pub(crate) const KINDS: [ErrorKind; 13] = {
    use ErrorKind::*;
    [
        InvalidComponent,
        InvalidArgument,
        InvalidResult,
        GuestError,
        Trap,
        Timeout,
        Cancelled,
        OutOfMemory,
        Poisoned,
        Deleted,
        Denied,
        Limit,
        HostLost,
    ]
};
pub(crate) const PROGRESS: [Progress; 3] =
    [Progress::NeverStarted, Progress::Failed, Progress::Finished];
pub(crate) const ROLES: [Role; 4] = [Role::Function, Role::Constructor, Role::Method, Role::Static];
pub(crate) const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];
pub(crate) const ARRAYS: [ArrayId; 2] = [ArrayId::Put(7), ArrayId::Result(CallId(8), 1)];
pub(crate) const AXIS_TYPES: [AxisType; 3] = [AxisType::Auto, AxisType::Explicit, AxisType::Manual];
pub(crate) const MEMORY_KINDS: [MemoryKind; 3] =
    [MemoryKind::Device, MemoryKind::PinnedHost, MemoryKind::UnpinnedHost];

pub(crate) fn bytes(count: usize) -> Tensor {
    Tensor::from_vec(&[count], (0..=250_u8).cycle().take(count).collect()).unwrap()
}

/// Those that came with version 2.
pub(crate) fn narrow_dtypes() -> impl Iterator<Item = DType> {
    DType::KNOWN.iter().copied().filter(|dtype| dtype.is_narrow())
}

fn tensors() -> [Tensor; 17] {
    DTYPES.map(|dtype| match dtype {
        DType::String => Tensor::from_strings(&[2], ["größe", ""]).unwrap(),
        DType::Bytes => Tensor::from_byte_strings(&[1], [b"\xff\0"]).unwrap(),
        _ => {
            let ones = vec![1; 2 * dtype.size_bytes().unwrap()];
            Tensor::from_bytes(dtype, Shape::new([1, 2]).unwrap(), ones.into()).unwrap()
        }
    })
}

fn mesh() -> Mesh {
    let mesh = Mesh::new([D0, D1], [("x", 2), ("y", 1), ("z", 1)]).unwrap();
    mesh.with_axis_types(AXIS_TYPES).unwrap()
}

fn shardings() -> [Sharding; 4] {
    let devices = DeviceList::new([D1, D0]).unwrap();
    [
        Sharding::single(D1).with_memory_kind(MEMORY_KINDS[1]),
        Sharding::split(devices.clone()).with_memory_kind(MEMORY_KINDS[2]),
        Sharding::ragged(devices, vec![1, 3]).unwrap(),
        Sharding::named(mesh(), partition!["x", None]).unwrap(),
    ]
}

pub(crate) fn values() -> Vec<Value> {
    use Value::*;
    let mut values = vec![
        Unit,
        Bool(true),
        Signed(i64::MIN),
        Unsigned(u64::MAX),
        F32(1.5),
        F64(-2.25),
        Char('é'),
        String("text".into()),
        Packed(vec![1, 2, 3].into()),
        Items(vec![Bool(false), Signed(-1)]),
        Case(1, Box::new(Unsigned(2))),
        Flags(0b101),
        Tensor(1),
        Mesh(mesh()),
        PerDevice(vec![Signed(1), Unit]),
    ];
    // Twice, as the second is written as a reference to the first.
    values.extend(shardings().into_iter().chain(shardings()).map(Sharding));
    values
}

pub(crate) fn types() -> Vec<Type> {
    use Type::*;
    let mut definition = Definition::default();
    (definition.name, definition.docs) = ("point".into(), "A point.".into());
    definition.members = vec![Member::new("x", F32, "Across.".into())];
    let it = || Arc::new(definition.clone());
    vec![
        Unit,
        Bool,
        S8,
        S16,
        S32,
        S64,
        U8,
        U16,
        U32,
        U64,
        F32,
        F64,
        Char,
        String,
        List(Box::new(U8)),
        Tuple(vec![S8, Char]),
        Option(Box::new(Bool)),
        Result(Box::new(U16), Box::new(String)),
        Record(it()),
        Variant(it()),
        Enum(it()),
        Flags(it()),
        Tensor,
        Mesh,
        Sharding,
        Opaque("file".into()),
    ]
}

pub(crate) fn array(id: ArrayId) -> Operand {
    let [.., sharding] = shardings();
    Operand::Array(
        id,
        Arc::new(Layout { shape: Shape::new([4, 3]).unwrap(), sharding, weak_type: true }),
    )
}

pub(crate) fn operands() -> Vec<Operand> {
    let others = [Operand::Whole(bytes(2)), Operand::Own(1, bytes(3)), Operand::Elsewhere];
    ARRAYS.map(array).into_iter().chain(others).collect()
}

pub(crate) fn likes() -> [Like; 3] {
    [Like::Nothing, Like::Whole, Like::Array { sharding: Sharding::single(D0), weak_type: true }]
}

/// A call with as little in it as can be.
pub(crate) fn call(id: u64, uid: u64, operands: Vec<Operand>) -> Call {
    let rank = Rank { index: 0, count: 1 };
    Call {
        id: CallId(id),
        uid: Uid(uid),
        blueprint: None,
        function: 3,
        arguments: Arc::new(Arguments { values: Vec::new(), operands }),
        targets: vec![Target { device: D0, rank, construct: None, reported: None }],
        promised: None,
        ride_along_bytes: 0,
        fork: None,
    }
}

fn first_call() -> Call {
    let options = Options {
        timeout: Some(Duration::from_millis(1500)),
        memory_limit_bytes: 1 << 24,
        directories: [("/data".into(), Directory { path: "/srv/data".into(), writable: true })]
            .into(),
        environment: [("NAME".into(), "value".into())].into(),
        restart: true,
        fresh: false,
        write_quota_bytes: None,
        scratch_bytes: None,
        store_directories: [].into(),
        http_origins: Vec::new(),
    };
    let blueprint = Blueprint {
        component: ComponentId(5),
        constructor: Some(2),
        arguments: Arc::new(Arguments { values: vec![Value::Signed(5)], operands: Vec::new() }),
        options: Arc::new(options),
    };
    let (rank, construct) = (Rank { index: 1, count: 2 }, Some(Rank { index: 3, count: 4 }));
    let spec = Spec::new(DType::Float32, Shape::new([4]).unwrap()).with_weak_type(true);
    Call {
        blueprint: Some(Arc::new(blueprint)),
        arguments: Arc::new(Arguments { values: values(), operands: operands() }),
        targets: vec![Target { device: D1, rank, construct, reported: Some(CallId(4)) }],
        promised: Some([spec.clone(), spec.with_sharding(Sharding::single(D1)).unwrap()].into()),
        ride_along_bytes: 32 << 10,
        fork: None,
        ..call(9, 6, Vec::new())
    }
}

pub(crate) fn put(id: ArrayId, tensors: impl IntoIterator<Item = Tensor>) -> Request {
    Request::Put(
        id,
        tensors.into_iter().map(|tensor| Piece { tensor, devices: vec![D1] }).collect(),
    )
}

pub(crate) fn binding(image: u64, program_bytes: usize) -> Binding {
    let program = bytes(program_bytes).bytes().clone();
    Binding { image: ComponentId(image), exports: exports().into(), program }
}

pub(crate) fn to_host(version: Version) -> Vec<(&'static str, ToHost)> {
    let request = |request| ToHost::Request(1000, request);
    let mut samples = vec![
        ("open", ToHost::Open(D1)),
        ("load", request(Request::Load(ComponentId(5), b"\0asm"[..].into()))),
        ("first-call", request(Request::Call(first_call()))),
        ("later-call", request(Request::Call(call(10, 6, Vec::new())))),
        ("remove", request(Request::Remove(Uid(6), vec![D0, D1]))),
        ("put", request(put(ARRAYS[0], tensors()))),
        ("put-bulk", request(put(ARRAYS[0], [bytes(4096), bytes(4095), bytes(4097)]))),
        ("read", request(Request::Read(ARRAYS[1], vec![D1]))),
        ("ask-census", request(Request::Census)),
        ("close", request(Request::Close)),
        ("cancel", ToHost::Notice(Notice::Cancel(CallId(9)))),
        ("delete", ToHost::Notice(Notice::Delete(ARRAYS[0], vec![D0]))),
        ("unload", ToHost::Notice(Notice::Unload(ComponentId(5)))),
    ];
    if version >= Version::V2 {
        samples.push(("bind", request(Request::Bind(ComponentId(6), binding(5, 3)))));
        samples.push(("bind-bulk", request(Request::Bind(ComponentId(6), binding(5, 4096)))));
        let tensor =
            |dtype| Tensor::from_bytes(dtype, Shape::new([2]).unwrap(), vec![1, 15].into());
        let narrow = narrow_dtypes().map(|dtype| tensor(dtype).unwrap());
        samples.push(("put-narrow", request(put(ARRAYS[0], narrow))));
        let options = Options { write_quota_bytes: Some(1 << 20), ..Options::default() };
        let (constructor, arguments, options) = (None, Arc::default(), options.into());
        let blueprint = Blueprint { component: ComponentId(5), constructor, arguments, options };
        let call = Call { blueprint: Some(blueprint.into()), ..call(9, 6, Vec::new()) };
        samples.push(("quota", request(Request::Call(call))));
        let options = Options { scratch_bytes: Some(1 << 20), ..Options::default() }.into();
        let arguments = Arc::default();
        let blueprint = Blueprint { component: ComponentId(5), constructor, arguments, options };
        let (blueprint, fork) = (Some(blueprint.into()), Some(Uid(7)));
        let call = Call { blueprint, fork, ..self::call(9, 6, Vec::new()) };
        samples.push(("fork-with-scratch", request(Request::Call(call))));
        let directory = StoreDirectory { url: "s3://bucket/prefix".into(), writable: true };
        let options = Arc::new(Options {
            store_directories: [("/data".into(), directory)].into(),
            http_origins: vec!["https://example.com".into()],
            ..Options::default()
        });
        let arguments = Arc::default();
        let blueprint = Blueprint { component: ComponentId(5), constructor, arguments, options };
        let call = Call { blueprint: Some(blueprint.into()), ..self::call(9, 6, Vec::new()) };
        samples.push(("store-and-http", request(Request::Call(call))));
        samples.push(("timed-call", request(Request::TimedCall(self::call(10, 6, Vec::new())))));
        samples.push(("ask-clock", request(Request::Clock)));
    }
    samples
}

fn exports() -> Exports {
    let [mut function, constructor, mut method, unbound] =
        ROLES.map(|role| Signature::new(role as usize, "name", role));
    function.params = types().into_iter().map(|ty| Member::new("p", ty, String::new())).collect();
    (method.class, method.interface) = (Some("class".into()), Some("a:b/c".into()));
    (method.result, method.docs) = (Type::S32, "A method.".into());
    let (mut class, mut exports) = (ClassSignature::default(), Exports::default());
    (class.name, class.interface, class.docs) =
        ("class".into(), Some("a:b/c".into()), "A class.".into());
    (class.constructor, class.methods) =
        (Some(constructor.into()), vec![method.into(), unbound.into()]);
    class.snapshots.save = Some(Signature::new(4, "alongside-save", Role::Method).into());
    (exports.docs, exports.classes) = ("A component.".into(), vec![class.into()]);
    exports.functions = vec![function.into()];
    exports
}

fn outcomes() -> Vec<Outcome> {
    let produced = |like: Like| Produced {
        dtype: DType::UInt8,
        shape: Shape::new([2]).unwrap(),
        checksum: (like == Like::Whole).then_some(0xfeed),
        data: (like == Like::Nothing).then(|| bytes(2)),
        like,
    };
    let returned =
        Returned { value: Value::Items(values()), tensors: likes().map(produced).into() };
    let fault = |(kind, progress)| Fault { progress, ..Fault::new(kind, "why") };
    let detailed = Fault {
        poisoned: true,
        backtrace: Some("frame".into()),
        value: Some(Box::new((Value::Tensor(0), vec![bytes(1)]))),
        ..Fault::new(ErrorKind::GuestError, "err")
    };
    let early = Fault { in_constructor: true, ..Fault::new(ErrorKind::Trap, "early") };
    let faults = KINDS.into_iter().zip(PROGRESS.into_iter().cycle()).map(fault);
    [Ok(returned)].into_iter().chain(faults.chain([detailed, early]).map(Err)).collect()
}

pub(crate) fn to_controller(version: Version) -> Vec<(&'static str, ToController)> {
    let response = |response| ToController::Response(1000, response);
    let [out, err] =
        STREAMS.map(|it| ToController::Output(OutputLine::new(D1, 6, it, "line".into())));
    let census = Census {
        instances: vec![InstanceInfo::new(D1, Uid(6), Some("class".into()), 65536)],
        store_entries: 1,
        shards: 2,
        calls: 3,
        components: 4,
        guest_memory_bytes: 5,
        array_memory_bytes: 6,
    };
    let mut samples = vec![
        ("failed", response(Response::Failed(Fault::new(ErrorKind::Limit, "why")))),
        ("done", response(Response::Done)),
        ("loaded", response(Response::Loaded(exports().into()))),
        ("outcomes", response(Response::Outcomes(outcomes()))),
        ("shards", response(Response::Shards(vec![bytes(0), bytes(4096)]))),
        ("census", response(Response::Census(census))),
        ("stdout", out),
        ("stderr", err),
        ("goodbye", ToController::Goodbye("why".into())),
    ];
    if version >= Version::V2 {
        let first = DeviceTiming { constructing: Some(3), running: Some(4), ended: 5 };
        let devices = vec![first, DeviceTiming::default()];
        let timing = Timing { clock: u64::MAX, arrived: 2, answered: 6, devices };
        let outcomes = vec![Ok(Returned::NOTHING); 2];
        samples.push(("timed", response(Response::Timed(outcomes, timing.into()))));
    }
    samples
}

pub(crate) fn hellos() -> [(&'static str, Hello); 2] {
    let (token, lease) = (Token::new("secret").ok(), Some(Duration::from_secs(90)));
    [("hello", Hello { token, lease }), ("bare-hello", Hello { token: None, lease: None })]
}

pub(crate) fn admissions() -> [(&'static str, Admission); 2] {
    let mut gpu = Gpu::default();
    (gpu.ordinal, gpu.name, gpu.uuid) = (1, "A GPU".into(), "GPU-00".into());
    (gpu.pci_bus_id, gpu.numa_node) = ("0000:3b:00.0".into(), Some(2));
    let limits = Limits {
        instances: 1,
        guest_memory_bytes: 2,
        array_memory_bytes: 3,
        component_bytes: 4,
        message_bytes: 5,
        list_items: 6,
        nesting: 7,
    };
    let lease = Duration::from_secs(30);
    let welcome = Welcome { host: u128::MAX - 1, devices: vec![Some(gpu), None], limits, lease };
    [("welcome", Ok(welcome)), ("refusal", Err(Fault::new(ErrorKind::Denied, "why")))]
}
