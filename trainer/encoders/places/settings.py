"""Every number that the places autoencoder can be tuned by."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # What is looked at
    pixels: int = 10_000  # of a prepared frame, at most, if the view is fixed
    frames: int = 4800  # fitted on, at most
    run: int = 8  # consecutive frames, taken together
    colour_pixels: int = 24  # of one colour in one frame; more are thinned, to save time
    foreground_pixels: int = 3_000_000  # in all of those frames, at most
    held_out: int = 10  # one run in this many is never trained on
    moving_view: float = 0.6  # the view moves if this share of it changes within a run
    steadier: float = 0.9  # exposure is evened out if that leaves this share of the pixels' change

    # The palette. A colour distance of 1 is one of these steps, in log intensity
    colours: int = 64
    luminance_step: float = 0.2
    grey_step: float = 0.12  # in its place for grey footage, which has nothing else to go by
    chroma_step: float = 0.15
    dark: float = 24.0  # grey levels added before the logarithm, since dark pixels are noisy
    rarity: float = 0.25  # k-means weighs a colour by its count to this power

    # The background
    constant: float = 0.96  # a pixel that keeps its colour this often is background
    same_colour: float = 2.0  # the distance within which it counts as keeping it
    usual_here: float = 0.25  # a colour is unusual below this share of the pixel's commonest
    usual_nearby: float = 0.5  # or below this share of the neighbourhood's commonest
    neighbourhood: float = 0.2  # its σ, in frames

    # Slots
    merge_below: float = 0.2  # squared distance between two slots, as a share of their variance
    merge_peers_below: float = 0.05  # the same, for two of unlike colours and like masses
    peers: float = 1 / 3  # the least ratio of like masses
    together: float = 0.5  # the share of a slot that is seen with another, if they are to merge
    shade: float = 1.5  # or the colour distance within which they may be one thing in two lights
    shade_luminance: float = 0.3  # what luminance counts for in that distance
    split_above: float = 0.8  # nats a pixel
    track_margin: int = 3  # pixels
    candidates: int = 24  # given to the decoder

    # Keypoints
    zones: tuple[float, ...] = (-0.035, 0.035)  # the edges of the column ahead, from the middle

    # Training
    threshold: float = 4.0  # the mass, in pixels, at which a slot is present, at first
    least_blur: float = 0.018  # σ of blob and prior, in frames; a flickering speck gains nothing
    steps: int = 300
    batch: int = 32
    step_size: float = 0.1  # Adam's, falling linearly to zero
    attention_cost: float = 0.05  # nats, for ignoring all of a slot's pixels

    # Which slots are kept
    slots: int = 10
    least_saliency: float = 0.1  # as a share of the best slot's
    most_contrast: float = 7.0  # a colour distance; more earns nothing
    presence_power: float = 0.35  # saliency grows with the share of frames that show the slot
    speck: float = 2.0  # pixels; a slot of this mass has half its saliency
    base_gain: float = 0.25  # nats a pixel, added, for things that come and go but hardly move
    static_spread: float = 0.2  # of its mean; a still slot whose mass varies by more is kept
    static_saliency: float = 0.6  # the least that it has, as a share of the best slot's
    controlled: float = 0.08  # actions that explain this share of a slot's motion make it the best
    least_gain: float = 0.03  # nats a pixel; with no slot above it, nothing has been learned

    # Which features are kept, and how large each is
    features: int = 24
    least_scale: float = 0.15  # a feature whose deviation would be smaller is dropped
    full_saliency: float = 0.85  # a slot with this share of the best's saliency is at full scale
    saliency_power: float = 1.25  # below that, scale falls as saliency to this power
    size_scale: float = 0.5
    shape_scale: float = 0.6
    motion_scale: float = 1.0
    offset_scale: float = 1.0
    zone_scale: float = 1.0  # in a moving view only
    moving_scale: float = 0.5  # a further factor on shape, motion and offsets, in a moving view
    shape_pixels: int = 30  # a smaller thing has no shape worth reading
    jump: float = 0.27  # frames a step; further is another thing, and not motion
    related: int = 3  # the first slots, between which there are offsets
    near: float = 0.08  # frames; where an offset saturates
    zone_mass: float = 0.3  # the share of a slot's usual mass at which a zone saturates
    limit: float = 4.0  # on every feature
