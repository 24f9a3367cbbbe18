#pragma once

#include <cstddef>
#include <cstdint>

/// Every figure on which a diagnosis turns. docs/thresholds.md explains them to users.
namespace layerscope::thresholds {

// How much is tried. Each suspect costs a part of a run and each trial a whole one, so the limits keep a diagnosis
// linear in the model's depth.
inline constexpr std::size_t mostSuspects = 12;
inline constexpr std::size_t mostSuspectsOfALoss = 32;
/// The layers that make the outputs are looked for among the last so many.
inline constexpr std::size_t mostLastLayers = 64;
inline constexpr std::size_t mostTrials = 4;
/// Three inputs are kept whole, and more only where that is needed to see each branch taken.
inline constexpr std::size_t mostKeptInputs = 8;
/// If the answers get worse, so many of the inputs that lose most are kept too.
inline constexpr std::size_t worstKeptInputs = 3;
/// Remedies for a loss are tried on the inputs that lose most, and on twice as many at even distances.
inline constexpr std::size_t worstTriedInputs = 12;
/// Each costs some dozen runs of both sides.
inline constexpr std::size_t mostContinuedPrompts = 5;
/// Inputs are looked at for faults of their own, which count if one in three has them.
inline constexpr std::size_t mostCheckedInputs = 12;
inline constexpr std::size_t inputsPerFaultyOne = 3;

/// No calibration is off by this factor. A float form that passes its output's range so far is not what the model was
/// trained as: the model relies on its clipping.
inline constexpr double runawayFactor = 1e5;

// What a loss of answers is blamed on. Shares are of the answers' distance from the reference's.
/// Further causes are sought until no more than this share is left, but a user can act on only a few.
inline constexpr double shareLeftWhenMended = 0.35;
inline constexpr std::size_t mostCauses = 3;
/// A cause or a layer is left out if the rest gains all but this share of what is gained with it.
inline constexpr double negligibleShare = 0.1;
/// One layer leads a cause if it brings back this share alone.
inline constexpr double leadingShare = 0.5;
/// The reference is surer of one form of the inputs than of another if by this factor, and sure of them past the next.
inline constexpr double plainlySurer = 1.25;
inline constexpr double sureOfInputs = 0.3;
/// A dozen inputs like those of the calibration do not pass its ranges by this factor.
inline constexpr double overflowingFactor = 1.5;

// Which layers get a warning, if the answers hold. A layer's score is the mean of its own and its solo SQNR.
/// A healthy 8-bit layer scores 30 dB or more; this is over a bit worse, and the next is worth a note.
inline constexpr double damageDb = 22;
inline constexpr double noteworthyDb = 28;
/// A layer that leaves the output better than this does no damage, however poor its own figure.
inline constexpr double harmlessSoloDb = 35;
/// A plain mistake gets one at a better score too, if three things hold. The layer alone brings the output to
/// within this of where it is, so it makes a third of the noise or more.
inline constexpr double dominanceDb = 5;
/// Mending it removes two thirds of the noise.
inline constexpr double provingGainDb = 5;
/// The output is not already about as good as 8 bits can make it.
inline constexpr double cleanOutputDb = 45;
/// Published 8-bit models keep their output at this or more.
inline constexpr double healthyOutputDb = 18;
/// More notes would bury the errors.
inline constexpr std::size_t mostNotes = 2;
/// So many wrong ranges come from the calibration as a whole.
inline constexpr std::size_t cascadeLength = 3;
/// A remedy's figure moves by less than this by chance.
inline constexpr double worthwhileGainDb = 1;

// Ranges.
/// A range this many times as wide as the values wastes a bit and a half.
inline constexpr double wastefulFactor = 3;
/// One input may well need only a third of a calibrated range, or half as much again. These are past such chance.
inline constexpr double plainlyTooWide = 6;
inline constexpr double plainlyTooNarrow = 2;
/// A slice of a concatenation that is this much weaker than another loses three bits to their shared scale.
inline constexpr double crushingDb = 18;
/// Beside a channel that is this many times as large, the median one keeps three bits at most.
inline constexpr double outlyingChannel = 32;
/// Among the hundreds of channels that a transformer's product reads, so large a one stands out in every run.
inline constexpr double outlyingDataChannel = 8;

// Weights.
/// Weights that are this alike in shape differ only by a factor, and rounding leaves that factor within the next.
inline constexpr double proportionalCosine = 0.98;
inline constexpr double toleratedGain = 1.1;
/// Wrong scales are the cause if their channels have this share of the weights' error.
inline constexpr double scaledNoiseShare = 0.9;
/// A channel whose largest weight is within this many steps of zero has lost its shape.
inline constexpr double flatSteps = 4;
/// One scale costs the median channel a bit if the widest is this many times as wide.
inline constexpr double unevenChannels = 2;
/// Trained models have some dead channels, so the file alone is suspect only if more than one in this many are flat.
inline constexpr std::int64_t channelsPerFlatOne = 3;
/// Weights that are this much better than the layer's own figure do not explain it.
inline constexpr double unexplainedDb = 25;
/// Rounding to 8 bits leaves weights at least this good.
inline constexpr double mereRoundingDb = 35;
/// And to 4 bits, this good.
inline constexpr double fourBitRoundingDb = 10;
/// A product's noise comes from rounding its data if it is this much greater than that of its weights alone.
inline constexpr double roundedDataDb = 3;

// Pictures.
/// Photographs span over two thirds of their range and have at most a tenth of their values at its ends.
inline constexpr double leastSpan = 1.0 / 8;
inline constexpr double mostOutside = 0.3;
/// A smaller input is more likely a table of features than a picture, unless it has three colours.
inline constexpr std::int64_t smallestImageSide = 24;
inline constexpr std::int64_t smallestColourImageSide = 8;
/// A picture read in the wrong layout or pitch is this many times rougher than in its own.
inline constexpr double scrambledRoughness = 2.5;
/// Rows are padded to a multiple of at most this many pixels.
inline constexpr std::int64_t mostPitchPadding = 64;
/// Bytes of the other signedness jump by nearly their whole range wherever the picture passes mid-grey: for at least
/// this share of neighbours, and this many times as often as with the sign mended.
inline constexpr int wrappingJump = 192;
inline constexpr double leastWrappingShare = 0.005;
inline constexpr double plainlyMoreJumps = 8;
/// A drawing's edges jump too, by its contrast. Where a gradient wraps, about half of the jumps or more are steep.
inline constexpr double leastSteepShare = 0.25;
/// Mended, a picture varies by this many levels. A black and white one would turn plain grey.
inline constexpr double leastContrast = 16;
/// Another form of the input fits if the first layer then agrees as a healthy one does, and by two bits more than
/// before.
inline constexpr double fittingDb = 20;
inline constexpr double fittingGainDb = 12;
/// Conversions and paddings between the input and the first layer that computes are never more than these.
inline constexpr int mostLeadingLayers = 6;

// Devices.
/// Correct kernels differ by one step of an 8-bit type, and by a dozen of a 16-bit one.
inline constexpr double toleratedSteps = 2;
inline constexpr double toleratedWideSteps = 32;

/// With half a step to spare, as errors are measured in real values.
constexpr double stepsTolerated(int bits)
{
    return (bits > 8 ? toleratedWideSteps : toleratedSteps) + 0.5;
}

/// Where steps do not apply, a layer departs if it has ten times the median layer's error. Below the next figure no
/// arithmetic excuses it, and above the last it is no worse than rounding to 8 bits.
inline constexpr double outlierDb = 20;
inline constexpr double alwaysDepartsDb = 12;
inline constexpr double neverDepartsDb = 40;
/// Two kernels that each round a layer's input to 8 bits, in their own ways, differ by less than this many times the
/// noise of the coarsest such rounding.
inline constexpr double toleratedInputNoise = 4;
/// A guess at the cause must explain the device's values as well as a healthy layer would, and leave a tenth of the
/// noise that there is without a guess.
inline constexpr double explainedDb = 25;
inline constexpr double clearlyBetterDb = 10;
/// A factor can be fitted to fewer values of a channel than these by chance.
inline constexpr std::int64_t leastValuesForAFactor = 8;
/// Later departures mostly repeat the first ones.
inline constexpr std::size_t mostDepartures = 3;
/// A mistake must also set right this many bits of the device's values: more where it could be in any of several
/// layers.
inline constexpr double leastBitsForALayer = 10;
inline constexpr double leastBitsAcrossAGap = 24;
/// The multiply-adds that are spent on trying mistakes, where a layer departs and where the outputs only drift.
inline constexpr double mostMistakeWork = 1e11;
inline constexpr double mostDriftWork = 1e10;
inline constexpr int mostSearchesInVain = 4;
inline constexpr std::size_t mostEarlierCalls = 4;
/// Over several layers, an arithmetic fits only if it gets this many times fewer values wrong than another.
inline constexpr std::int64_t clearlyFewerMismatches = 4;

// The search for mixed precision.
/// Ranking a layer costs a part of a run, and dropping one a whole run.
inline constexpr std::size_t mostCandidates = 96;
inline constexpr std::size_t mostToPrune = 24;
/// Where the target is out of reach, layers that gain less than this together are not worth raising.
inline constexpr double negligibleDb = 0.5;
/// Each ends with a run of every input.
inline constexpr int mostRounds = 4;

} // namespace layerscope::thresholds
