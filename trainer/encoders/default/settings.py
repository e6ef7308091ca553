"""Every number that the autoencoder can be tuned by. Lengths are shares of the frame's side."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Settings:
    # The kind of picture
    inks: int = 256  # the commonest colours,
    greys: int = 24  # or grey levels,
    drawn: float = 0.99  # which cover this share of a drawing
    flat: float = 0.8  # or this share of its pixels are just like their neighbour
    ink_range: int = 48  # grey levels, by which its commonest colours differ at least
    moving_view: float = 0.6  # the view moves if this share of it changes within a moment
    unusual: float = 0.3  # a pixel's distance from its median, in log intensity
    busy: float = 0.02  # the share of unusual pixels above which places cannot tell it all
    pixels: int = 10_000  # of a prepared frame, at most, if the view is fixed
    scene_pixels: int = 12_288  # the same, for the backbone
    side: int = 96  # pixels, before any training
    fitted_pixels: int = 40_000_000  # in all the frames that places are fitted on, at most
    run: int = 50  # consecutive frames, taken together
    dark: float = 24.0  # grey levels added before a logarithm, since dark pixels are noisy

    # What stands out
    uncovered: float = 0.01  # the share of frames in which a thing must leave its usual place
    step: int = 1  # every nth row and column of the input is looked at
    knots: int = 4  # along a row, between which its usual colour is interpolated
    grain: float = 10.0  # grey levels from a row's mean, at which a pixel counts half towards it
    least_contrast: float = 22.0  # grey levels, as the root mean square of the three channels
    full_contrast: float = 55.0

    # The names of colours, which are the slots before any training
    named: bool = False  # whether training keeps them, in place of a palette
    least_chroma: int = 40  # grey levels from the least channel to the greatest, to have a hue,
    least_saturation: float = 0.35  # and the same as a share of the greatest
    least_light: int = 0  # grey levels, in every channel
    most_dark: int = 255

    # The palette. A colour distance of 1 is one of these steps, in log intensity
    colours: int = 32
    luminance_step: float = 0.2
    chroma_step: float = 0.15
    lighter_step: float = 1.5  # the distance between lighter than the row and darker
    rarity: float = 0.25  # k-means weighs a colour by its count to this power

    # Slots
    standing: tuple[float, ...] = (0.7, 0.35)  # a thing may stand where a colour is this often
    same_colour: float = 2.0  # the distance within which it counts as the same
    merge_above: float = 0.55  # the correlation of two colours' maps,
    merge_blur: float = 0.08  # blurred by this
    split_above: float = 0.8  # nats a pixel
    cut_grain: float = 0.1  # the least variance of a blob, in cells
    least_mass: int = 50  # pixels in all frames, to split
    candidates: int = 16  # that are tracked and decoded

    # Which thing of a slot is followed
    cells: int = 24  # a side, of the background
    whole: float = 0.6  # a slot has rivals if the thing holds less than this share of it
    rivalry: float = 0.01  # in this share of the frames. With none, no background is kept
    fading: float = 0.03  # the share of the background that each frame replaces
    still: float = 0.05  # what a thing that is in the background counts for, beside a new one
    visited: float = 0.02  # a place with this share of the slot's commonest counts in full,
    unvisited: float = 0.03  # and one where it has never been counts for this
    lively: float = 0.1  # a thing moves if this share of it changes cells at each step
    blur: float = 0.1  # the reach within which cells count as one thing
    continuity: float = 3.0  # the further weight of a thing that is where the last one was
    continuity_reach: float = 0.15
    first_reach: float = 0.07  # half the side of the first window round it
    usual_spreads: float = 3.5  # or, in a fixed view, this many of the slot's usual deviations
    sparsest: float = 12.0  # if its pixels lie in an area of at most this many times theirs
    reach_spreads: float = 2.0  # the next one's, in the standard deviations found in the first,
    reach_margin: float = 0.03  # plus this
    threshold: float = 1.0  # the mass, in pixels, at which it is present

    # Which slots are kept
    least_blur: float = 0.025  # σ of the decoder's blob
    trust: float = 0.8  # its share, beside the slot's mean map
    slots: int = 6
    least_saliency: float = 0.15  # as a share of the best slot's
    least_shown: float = 0.02  # the share of the frames, unless the view is fixed and plain
    presence_power: float = 0.35  # saliency grows with the share of frames that show the slot
    speck: float = 1.0  # pixels; a slot of this mass has half its saliency
    moving_gain: float = 1.0  # nats a pixel; the arena is where the slots that gain this go,
    outside: float = 0.5  # and one outside it has this share of its saliency
    static_gain: float = 0.3  # nats a pixel; a slot that gains less stands still
    static_spread: float = 0.15  # of its mean; a still slot whose mass varies by more is kept,
    static_saliency: float = 0.5  # with this share of the best slot's saliency
    controlled: float = 0.08  # actions that explain this share of a slot's motion make it the best
    least_gain: float = 0.1  # nats a pixel in the next frame; below it, nothing has been learned

    # The features of places
    slow: float = 0.004  # a step; where motion has half of its greatest value
    jump: float = 0.2  # a step; further is another thing, and not motion
    near: float = 0.08  # where an offset saturates
    ahead: float = 0.04  # half the width of the column straight ahead
    bearing_mass: float = 0.3  # the share of a slot's usual mass at which a bearing saturates
    size_pixels: float = 20.0  # above this mass, size grows as its logarithm
    shape_pixels: float = 30.0  # a smaller thing has no shape worth reading
    zone_rows: tuple[float, ...] = (-0.12, 0.12)  # edges, from the middle
    zone_columns: tuple[float, ...] = (-0.2, -0.035, 0.035, 0.2)
    zone_pixels: float = 10.0  # the mass at which a zone saturates
    neutral_scale: float = 0.6  # untrained, on dark and light, which are often only shading
    limit: float = 4.0  # on the features of places and of the scene

    # Which of them are kept, and how large each is
    features: int = 24
    dead: float = 0.3  # a feature that varies by less than this share of its floor is dropped,
    least_scale: float = 0.15  # and so is one whose deviation would be smaller than this
    full_saliency: float = 0.7  # a slot with this share of the best's saliency is at full scale
    saliency_power: float = 1.0  # below that, scale falls as saliency to this power
    persistent: float = 0.1  # the least correlation of a motion with the last; jitter's is negative
    related: int = 3  # the first slots, between which there are offsets
    roaming: float = 0.1  # a place that deviates less counts for less, and its thing's size too
    size_scale: float = 0.5
    shape_scale: float = 0.6
    motion_scale: float = 1.0
    offset_scale: float = 1.5
    bearing_scale: float = 1.0  # in a moving view only, in place of presence
    zone_scale: float = 1.0  # in a moving view only
    moving_scale: float = 0.5  # a further factor there on place, shape, motion and offsets

    # The layout of things that stand still, and come and go
    layout: int = 6  # features, at most
    layout_scale: float = 0.15  # the first one's deviation
    lasting: float = 0.95  # the least correlation of one with itself a step later

    # The greatest random changes to a camera's frames. Those of light are to logarithms
    gain: float = 0.6
    gamma: float = 0.25
    tint: float = 0.2  # on each channel
    shade: float = 0.3  # from one part of the frame to the next
    grain_noise: float = 4.0  # grey levels
    shift: float = 0.06
    warp: float = 0.04

    # The scene
    scene_frames: int = 3000  # that it is fitted on, at most,
    views: int = 2  # each as it is and changed in this many ways
    components: int = 128
    whitening: float = 0.5  # each is divided by its deviation to this power
    noise: float = 1.0  # on them, beside their root mean square
    moment: int = 3  # frames, before or after, of which it rebuilds one
    hidden: int = 256
    scene: int = 24  # features
    scene_power: float = 0.25  # a feature's deviation is that of what it rebuilds to this power,
    scene_scale: float = 0.8  # and this is their root mean square
    steps: int = 1000
    batch: int = 128
    step_size: float = 3e-3  # AdamW's, falling linearly to zero
    decay: float = 0.05

    # Novelty
    shrinkage: float = 0.05  # the share of the mean variance that is added to each
    familiar: float = 0.95  # the quantile of held-out distances,
    margin: float = 1.33  # times this, is the threshold
    covered: float = 0.2  # the share of a dull training frame's brightness or contrast
    smoothing: float = 0.35  # the weight of each new frame
    hysteresis: float = 0.05  # added to its score while lost

    def beside_scene(self) -> "Settings":
        """For places that only add what the scene misses: where small, vivid things are.

        They have no motion, as a turning robot would learn from it only that it is turning.
        """
        return replace(
            self,
            step=2,
            named=True,
            least_chroma=80,
            least_saturation=0.65,
            least_light=160,
            most_dark=0,
            still=1.0,
            continuity=1.0,
            threshold=2.0,
            slots=3,
            speck=10.0,
            features=14,
            roaming=1e-6,
            saliency_power=0.5,
            shape_scale=0.0,
            motion_scale=0.0,
            offset_scale=0.0,
            zone_scale=0.0,
        )
