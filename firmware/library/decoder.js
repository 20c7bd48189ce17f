// Decodes a Qapla' node's packets, as docs/formats.md describes them. Paste it into The Things
// Stack as an uplink payload formatter, or into ChirpStack v4 as a device profile's codec.
// It keeps to ECMAScript 5.1, which has no typed arrays.

var FAULTS = ["none", "missing", "clipping", "stuck"];
var NO_LEVEL = 254;
var OVER_A_WEEK = 255;

var KINDS = {
  3: { name: "fault", size: 8, read: readFault },
  4: { name: "event_began", size: 11, read: readEvent },
  5: { name: "event_ended", size: 11, read: readEvent },
  6: { name: "heartbeat", size: 11, read: readHeartbeat },
  7: { name: "forecast", size: 11, read: readForecast }
};

function decodeUplink(input) {
  var bytes = input.bytes;
  if (!bytes || !bytes.length) {
    return failure("The packet is empty.");
  }
  var kind = KINDS[bytes[0]];
  if (!kind) {
    return failure(
      "Packets of kind " + bytes[0] + " are unknown. " +
      "Use the decoder and the firmware of one release."
    );
  }
  if (bytes.length !== kind.size) {
    return failure(
      "A packet of kind " + bytes[0] + " has " + kind.size + " bytes, but this one has " +
      bytes.length + ". Send the node's packet whole, with nothing added."
    );
  }
  var result = { data: { kind: kind.name }, warnings: [], errors: [] };
  kind.read(bytes, result);
  return result;
}

function failure(message) {
  return { warnings: [], errors: [message] };
}

function readForecast(bytes, result) {
  var data = result.data;
  data.now = fiveDigits(float32(unsigned(bytes, 1, 3) * 0x100));
  data.if_dry = { "24": changed(data.now, bytes, 7), "72": changed(data.now, bytes, 9) };
  if (bytes[4] !== NO_LEVEL) {
    data.hours_left = hoursOrNull(bytes[4]);
    data.hours_left_range = [hoursOrNull(bytes[5]), hoursOrNull(bytes[6])];
    data.text = advice(data.hours_left, data.hours_left_range[0], data.hours_left_range[1]);
  }
}

function changed(now, bytes, at) {
  var change = float32(unsigned(bytes, at, 2) * 0x10000);
  return now === null || change === null ? null : fiveDigits(now + change);
}

// The top 24 bits of a float hold no more than that.
function fiveDigits(value) {
  return value === null ? null : Number(value.toPrecision(5));
}

function hoursOrNull(value) {
  return value === OVER_A_WEEK ? null : value;
}

function advice(hours, soonest, latest) {
  if (hours === 0) {
    return "water now";
  }
  if (hours === null) {
    return "water in over a week" + (soonest === null ? "" : " (" + inHours(soonest) + " or more)");
  }
  var range = soonest + (latest === null ? " or more" : " to " + latest);
  return "water in about " + inHours(hours) + " (" + range + ")";
}

function inHours(hours) {
  return hours + (hours === 1 ? " hour" : " hours");
}

function readFault(bytes, result) {
  result.data.packet = unsigned(bytes, 2, 2);
  result.data.run = ("0000000" + unsigned(bytes, 4, 4).toString(16)).slice(-8);
  result.data.fault = FAULTS[bytes[1]] || "unknown";
  if (!FAULTS[bytes[1]]) {
    result.warnings.push("Fault " + bytes[1] + " is unknown to this decoder.");
  }
}

function readEvent(bytes, result) {
  var data = result.data;
  var cause = bytes[4];
  data.event = bytes[1];
  readSaturating(bytes, 2, 2, 100, "peak", result);
  data.change = cause & 0x40 ? "rhythm" : cause & 0x20 ? "lower" : "higher";
  if (cause & 0x80) {
    data.band = cause & 0x1f;
    data.hz = float32(unsigned(bytes, 5, 2) * 0x10000);
  } else {
    data.channel = cause & 0x1f;
  }
  data.seconds = unsigned(bytes, 7, 4);
}

function readHeartbeat(bytes, result) {
  result.data.in_event = Boolean(bytes[1] & 1);
  result.data.has_learned = Boolean(bytes[1] & 2);
  readSaturating(bytes, 2, 2, 100, "highest_score", result);
  readSaturating(bytes, 4, 2, 100, "mean_score", result);
  result.data.verdicts = unsigned(bytes, 6, 2); // no warning: it saturates on an ordinary day
  readSaturating(bytes, 8, 1, 1, "events", result);
  result.data.days = unsigned(bytes, 9, 2);
  if (result.data.has_learned && !result.data.verdicts) {
    result.warnings.push("The node judged nothing all day. Check its sensor.");
  }
}

// A field that stops at its largest value instead of wrapping round.
function readSaturating(bytes, at, size, scale, name, result) {
  var value = unsigned(bytes, at, size);
  result.data[name] = value / scale;
  if (value === Math.pow(256, size) - 1) {
    result.warnings.push(name + " is " + value / scale + " or more.");
  }
}

// Little-endian. It multiplies, because a shift would make the top bit a sign.
function unsigned(bytes, at, size) {
  var value = 0;
  for (var i = size - 1; i >= 0; i--) {
    value = value * 256 + bytes[at + i];
  }
  return value;
}

// The number that has these bits, or null for NaN and infinity, which JSON cannot hold.
function float32(bits) {
  var exponent = (bits >>> 23) & 0xff;
  if (exponent === 0xff) {
    return null;
  }
  var significand = (bits & 0x7fffff) + (exponent ? 0x800000 : 0);
  return (bits >>> 31 ? -1 : 1) * significand * Math.pow(2, Math.max(exponent, 1) - 150);
}
